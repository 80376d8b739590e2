/* SPDX-License-Identifier: BSD-3-Clause */
/* Device arguments: "key=value" pairs, described by a table. */
#ifndef RDV_DEVARGS_H
#define RDV_DEVARGS_H

#include <stddef.h>
#include <stdint.h>

/* Exactly one destination is set. It keeps its value if the key is absent. */
struct rdv_devarg {
	const char *key;
	uint32_t *number; /* From `least` to `most`; or with `choices`, the index of one. */
	uint32_t least, most;
	const char *const *choices; /* Ends with NULL. */
	double *percent;	    /* 0 to 100. */
	char *text;		    /* Shorter than `most` bytes. */
};

/* Refuses an unknown, repeated or out-of-range argument, naming it and what is valid. */
int rdv_devargs_parse(const char *args, const struct rdv_devarg *table, size_t count);

/* Cuts the white space off both ends, in place. */
char *rdv_trim(char *text);

#endif

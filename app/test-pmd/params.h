/* SPDX-License-Identifier: BSD-3-Clause */
/* Every value that a command or an option can take, with its range and its default. */
#ifndef TESTPMD_PARAMS_H
#define TESTPMD_PARAMS_H

#include "table.h"

#define MAX_BURST 256
#define MAX_FAULT_TEXT 1024
#define MAX_WORD 48

enum mode {
	MODE_TXONLY,
	MODE_RXONLY,
	MODE_ECHO,
	MODE_WRITE,
	MODE_READ,
};

enum param_id {
	/* Objects. */
	P_DEVICE,
	P_PORT,
	P_PORTS,
	P_LCORE,
	P_CQ,
	P_TARGET_CQ,
	P_SRQ,
	P_QP,
	P_QPS,
	P_PEER,
	P_LISTENER,

	/* Traffic. */
	P_MODE,
	P_BYTES,
	P_BURST,
	P_MESSAGES,
	P_CORES,
	P_TX_FIRST,

	/* Queues. */
	P_DEVARGS,
	P_ENTRIES,
	P_MAX_ENTRIES,
	P_ENGINE,
	P_PATH,
	P_TIMESTAMPS,
	P_COMPRESSION,
	P_INLINE_SCATTER,
	P_OVERSUBSCRIBE,
	P_LIMIT,
	P_TYPE,
	P_TXD,
	P_RXD,
	P_BUFFER,
	P_INLINE,
	P_CLOSED,
	P_PAIRS,

	/* Connections. */
	P_ADDRESS,
	P_CONNECTIONS,
	P_GID,
	P_QP_NUM,
	P_PSN,
	P_LID,
	P_WINDOW,
	P_RKEY,
	P_MTU,
	P_RETRIES,
	P_RNR_RETRIES,
	P_RNR_TIMER,
	P_ACK_TIMEOUT,

	/* Requests. */
	P_SIZE,
	P_TEXT,
	P_IMM,
	P_OFFSET,
	P_VALUE,
	P_EXPECTED,
	P_UNSIGNALED,
	P_SOLICITED,

	/* Faults and captures. */
	P_STATUS,
	P_RECV,
	P_AFTER,
	P_VENDOR,
	P_LOSS,
	P_DUPLICATE,
	P_REORDER,
	P_CORRUPT,
	P_SEED,
	P_FRAMES,

	/* The rest. */
	P_COUNT,
	P_SECONDS,
	P_TIMEOUT,
	P_FILE,
	P_TOPIC,
	P_BEHIND,
	P_AHEAD,
	P_ALL,
	P_FIELDS,
	P_NONZERO,
	PARAM_COUNT
};

enum param_type {
	PARAM_FLAG,
	PARAM_NUMBER,
	PARAM_SECONDS,
	PARAM_PERCENT,
	PARAM_CHOICE,
	PARAM_TEXT,
	PARAM_OBJECT,
};

struct param {
	const char *name;
	enum param_type type;
	const char *help;
	uint64_t least, most, usual;
	uint64_t kilo;			       /* What K stands for; default 1024. */
	const char *(*choice)(unsigned int i); /* For each i from `least` to `most`. */
	const struct table *table;
	const char *no_object; /* A word that may stand instead of one, such as "all". */
};

/* A command's arguments are an array of these, by enum param_id. */
struct value {
	bool given;
	uint64_t number; /* Also of a choice. */
	double real;
	const char *text;
	void *object;
};

extern const struct param params[PARAM_COUNT];

const char *mode_name(unsigned int mode);

/* Gives every value its default. */
void values_reset(struct value values[PARAM_COUNT]);

/* If the text is no value of that parameter, says so in `fault`, calling the parameter `name`. */
bool param_parse(const struct param *param, const char *name, const char *text, struct value *value,
		 char fault[MAX_FAULT_TEXT]);

/* A choice as it is typed: in lower case, with underscores for spaces. Returns `word`. */
const char *param_choice(const struct param *param, unsigned int i, char word[MAX_WORD]);

/* The values that it takes, such as "a number from 1 to 256". Returns `text`. */
const char *param_range(const struct param *param, char *text, size_t size);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The data path for any libibverbs provider. The provider gets a ticket in place of each request's
 * id, so ids, flushing and retirement stay with the library's id rings, whatever the provider does.
 */
#ifndef RDV_VERBS_GENERIC_H
#define RDV_VERBS_GENERIC_H

#include "net/verbs/verbs.h"

/*
 * A flush may come after its QP has gone, and must not reach a new one with that number. So each QP
 * has a serial number, which is not used again until all the others have been.
 */
#define RDV_GENERIC_SERIALS (1u << 18)
#define RDV_GENERIC_SRQ_SERIAL 0 /* Always live: only the adapter can give back an SRQ's slots. */

union rdv_ticket {
	struct {
		uint32_t kind : 8; /* Of the queue's key. */
		uint32_t serial : 24;
		uint16_t position;  /* In an SRQ, the slot. */
		uint16_t connected; /* 1 if it cannot be a datagram. */
	};
	uint64_t wr_id;
};

#define RDV_SERIALS_A_WORD 64

struct rdv_generic {
	struct rdv_verbs verbs;
	uint32_t last_serial;
	/* A bit for each serial number whose flushes are wanted. Atomic. */
	uint64_t live[RDV_GENERIC_SERIALS / RDV_SERIALS_A_WORD];
};

struct rdv_generic_qp {
	struct rdv_verbs_qp verbs;
	uint32_t serial; /* 0 once it has been given up; atomic. */
	uint64_t ticket; /* For position 0, with no kind. */
};

static inline bool
rdv_generic_is_live(const struct rdv_generic *generic, uint32_t serial)
{
	const uint64_t *word = &generic->live[serial % RDV_GENERIC_SERIALS / RDV_SERIALS_A_WORD];

	return (__atomic_load_n(word, __ATOMIC_RELAXED) >> serial % RDV_SERIALS_A_WORD & 1) != 0;
}

extern const struct rdv_format rdv_generic_format;

uint16_t rdv_generic_post_send(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n);
uint16_t rdv_generic_post_datagram(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr,
				   uint16_t n);
uint16_t rdv_generic_post_recv(struct rdmadev_qp *qp, const struct rdmadev_recv_wr *wr, uint16_t n);
uint16_t rdv_generic_post_srq(struct rdmadev_srq *srq, const struct rdmadev_recv_wr *wr,
			      uint16_t n);

#endif

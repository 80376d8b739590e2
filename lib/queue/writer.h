/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The device's side of a CQ, for software that writes CQEs: in any format, with its compression,
 * inline scatter and resize protocol. One thread at a time uses a writer.
 */
#ifndef RDV_WRITER_H
#define RDV_WRITER_H

#include "queue/wq.h"

/* What a CQE is to say. */
struct rdv_report {
	const struct rdv_wq *wq; /* &qp->sq or &qp->rq. */
	uint16_t position;	 /* Of the request; with an SRQ, its slot. */
	uint8_t status;
	uint8_t vendor_err;
	uint8_t wr_opcode;  /* Sends: what was posted. */
	uint8_t opcode;	    /* Receives: RDMADEV_WC_RECV or RDMADEV_WC_RECV_WRITE_IMM. */
	uint8_t flags;	    /* Receives: enum rdmadev_wc_flags. */
	bool solicited;	    /* Receives. */
	uint16_t doorbells; /* RDV_FLUSH_BY_CHAIN errors: how many later doorbells it covers. */
	uint32_t byte_len;
	uint32_t imm; /* Or the invalidated key. */
	uint32_t src_qp;
	uint16_t pkey_index;
	uint8_t sl;
	/* If not NULL, the `byte_len` bytes go in the CQE; see rdv_writer_inline_room(). */
	const void *payload;
};

/* What the second word of a compressed CQE holds. Decoding is the same for all. */
enum rdv_mini_format {
	RDV_MINI_HASH,
	RDV_MINI_CHECKSUM,
	RDV_MINI_CHECKSUM_STRIDE,
};

struct rdv_writer_config {
	/* Only the format, flags, slot size, fragment size, consumer index and number are read. */
	struct rdmadev_ring ring;
	enum rdv_mini_format mini_format;
	bool padded; /* Write the whole of a double slot, not only the CQE's half. */
};

struct rdv_writer;

/* Allocates a ring and doorbells for cq->attr, and gives them to the CQ. Under the mutex. */
int rdv_writer_create(struct rdmadev_cq *cq, const struct rdv_writer_config *config,
		      struct rdv_writer **created);
void rdv_writer_destroy(struct rdv_writer *writer);

/* Carries out rdmadev_cq_resize(), by the format's protocol. Under the mutex. */
int rdv_writer_resize(struct rdv_writer *writer, uint32_t size);

/*
 * Writes one CQE. Returns false if the CQ has overrun, now or before: the event is raised, nothing
 * is overwritten, and the caller fails the QP and calls rdv_qp_flush().
 */
bool rdv_writer_put(struct rdv_writer *writer, const struct rdv_report *report);

/* Writes the CQEs held back for compression, and tells a poller. Call at the end of a batch. */
void rdv_writer_flush(struct rdv_writer *writer);

/* For a format's encoder: the time to put in a CQE, of which it keeps what fits. */
uint64_t rdv_writer_ticks(void);

/* The longest payload that a CQE of this CQ can carry; 0 without inline scatter. Not for UD. */
uint32_t rdv_writer_inline_room(const struct rdv_writer *writer);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */
/* Work requests and their completions. Opcodes, statuses and flags have verbs' numbers. */
#ifndef RDMADEV_WORK_H
#define RDMADEV_WORK_H

#include <rdmadev_common.h>

RDMADEV_API_BEGIN

/** One piece of registered memory. An entry of length 0 is ignored. */
struct rdmadev_sge {
	uint64_t addr;
	uint32_t length;
	uint32_t lkey;
};

enum rdmadev_wr_opcode {
	RDMADEV_WR_WRITE = 0,
	RDMADEV_WR_WRITE_IMM = 1,
	RDMADEV_WR_SEND = 2,
	RDMADEV_WR_SEND_IMM = 3,
	RDMADEV_WR_READ = 4,
	RDMADEV_WR_COMPARE_SWAP = 5,
	RDMADEV_WR_FETCH_ADD = 6,
	RDMADEV_WR_SEND_INV = 9,
};

enum rdmadev_send_flags {
	RDMADEV_SEND_FENCE = 1 << 0,	 /**< Wait for earlier reads and atomics. */
	RDMADEV_SEND_SIGNALED = 1 << 1,	 /**< Give a completion on success too. */
	RDMADEV_SEND_SOLICITED = 1 << 2, /**< Wake a peer that waits for solicited messages. */
	RDMADEV_SEND_INLINE = 1 << 3,	 /**< Copy the data now; it needs no key. */
};

/** A request for a send queue. Posting copies it and its scatter list. */
struct rdmadev_send_wr {
	uint64_t wr_id;
	uint8_t opcode;	   /**< enum rdmadev_wr_opcode */
	uint8_t flags;	   /**< enum rdmadev_send_flags */
	uint16_t num_more; /**< Entries in `more`; 0 for atomics. */
	union {
		uint32_t imm; /**< In host byte order. */
		uint32_t invalidate_rkey;
	};
	struct rdmadev_sge sge; /**< The first scatter entry; 8 bytes long for atomics. */
	union {
		uint64_t remote_addr;	     /**< Writes, reads and atomics. */
		const struct rdmadev_ah *ah; /**< UD; must outlive the request. */
	};
	union {
		uint32_t rkey;
		uint32_t remote_qp_num; /**< UD. */
	};
	uint32_t remote_qkey; /**< UD. */
	union {
		const struct rdmadev_sge *more; /**< The scatter entries after `sge`. */
		uint64_t compare_add;		/**< Atomics: the value to compare or to add. */
	};
	uint64_t swap;
};

/** A buffer for one incoming message. A write with immediate needs only `wr_id`. */
struct rdmadev_recv_wr {
	uint64_t wr_id;
	struct rdmadev_sge sge;
	const struct rdmadev_sge *more; /**< The scatter entries after `sge`. */
	uint16_t num_more;
};

/** A UD receive buffer starts with this many bytes for the network header. */
#define RDMADEV_GRH_BYTES 40

enum rdmadev_wc_status {
	RDMADEV_WC_SUCCESS,
	RDMADEV_WC_LOC_LEN_ERR,
	RDMADEV_WC_LOC_QP_OP_ERR,
	RDMADEV_WC_LOC_EEC_OP_ERR,
	RDMADEV_WC_LOC_PROT_ERR,
	RDMADEV_WC_WR_FLUSH_ERR,
	RDMADEV_WC_MW_BIND_ERR,
	RDMADEV_WC_BAD_RESP_ERR,
	RDMADEV_WC_LOC_ACCESS_ERR,
	RDMADEV_WC_REM_INV_REQ_ERR,
	RDMADEV_WC_REM_ACCESS_ERR,
	RDMADEV_WC_REM_OP_ERR,
	RDMADEV_WC_RETRY_EXC_ERR,
	RDMADEV_WC_RNR_RETRY_EXC_ERR,
	RDMADEV_WC_LOC_RDD_VIOL_ERR,
	RDMADEV_WC_REM_INV_RD_REQ_ERR,
	RDMADEV_WC_REM_ABORT_ERR,
	RDMADEV_WC_INV_EECN_ERR,
	RDMADEV_WC_INV_EEC_STATE_ERR,
	RDMADEV_WC_FATAL_ERR,
	RDMADEV_WC_RESP_TIMEOUT_ERR,
	RDMADEV_WC_GENERAL_ERR,
	RDMADEV_WC_STATUS_COUNT
};

enum rdmadev_wc_opcode {
	RDMADEV_WC_SEND = 0,
	RDMADEV_WC_WRITE = 1,
	RDMADEV_WC_READ = 2,
	RDMADEV_WC_COMPARE_SWAP = 3,
	RDMADEV_WC_FETCH_ADD = 4,
	RDMADEV_WC_BIND_MW = 5,
	RDMADEV_WC_LOCAL_INV = 6,
	RDMADEV_WC_TSO = 7,
	RDMADEV_WC_USER = 64,	    /**< For the application; see rdmadev_cq_inject(). */
	RDMADEV_WC_QP_RETIRED = 65, /**< A QP's last entry; `wr_id` is its context. */
	RDMADEV_WC_RECV = 128,	    /**< This bit is set in both receive opcodes. */
	RDMADEV_WC_RECV_WRITE_IMM = 129,
};

enum rdmadev_wc_flags {
	RDMADEV_WC_GRH = 1 << 0,      /**< UD: the buffer starts with a network header. */
	RDMADEV_WC_WITH_IMM = 1 << 1, /**< On a receive, `imm` is valid. */
	RDMADEV_WC_WITH_INV = 1 << 3, /**< `invalidated_rkey` is valid. */
};

/**
 * A completion. The opcode and length of a send, and of anything that failed, are the posted ones.
 * The fields marked UD mean something only in a successful receive.
 */
struct rdmadev_wc {
	uint64_t wr_id;
	uint8_t status; /**< enum rdmadev_wc_status */
	uint8_t sl;	/**< UD: service level, or VLAN priority. */
	uint8_t opcode; /**< enum rdmadev_wc_opcode */
	uint8_t flags;	/**< enum rdmadev_wc_flags */
	uint32_t byte_len;
	uint32_t qp_num;
	union {
		uint32_t imm; /**< In host byte order. */
		uint32_t invalidated_rkey;
		uint32_t vendor_err; /**< When `status` is not success. */
	};
	uint32_t src_qp : 24;	     /**< UD. */
	uint32_t dlid_path_bits : 8; /**< UD. */
	uint16_t slid;		     /**< UD. */
	uint16_t pkey_index;	     /**< UD. */
};

/**
 * Takes back a request that ends without a completion. `opcode` is an enum rdmadev_wc_opcode.
 * It runs inside a poll of the request's CQ, or inside a control call, and must not call rdmadev.
 */
typedef void rdmadev_hand_back_fn(void *context, uint64_t wr_id, uint8_t opcode);

/** Words for a status or a completion opcode. Never NULL. */
const char *rdmadev_wc_status_name(unsigned int status);
const char *rdmadev_wc_opcode_name(unsigned int opcode);

RDMADEV_API_END

#endif

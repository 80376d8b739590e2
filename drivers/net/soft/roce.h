/* SPDX-License-Identifier: BSD-3-Clause */
/* RoCEv2 on the wire: InfiniBand's transport headers inside UDP (IBTA volume 1 and annex A17). */
#ifndef RDV_SOFT_ROCE_H
#define RDV_SOFT_ROCE_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_byteorder.h>
#include <rte_common.h>

#define ROCE_UDP_PORT 4791
#define ROCE_ICRC_BYTES 4u
#define ROCE_MAX_MESSAGE (UINT32_C(1) << 31)
#define ROCE_MIN_MTU 256u
#define ROCE_MAX_MTU 4096u
#define ROCE_24_BITS 0xffffffu /* Of a PSN, an MSN or a QP number. */
#define ROCE_DEFAULT_PKEY 0xffff
#define ROCE_PKEY_PARTITION 0x7fff    /* The rest says whether the sender is a full member. */
#define ROCE_QKEY_USE_OWN 0x80000000u /* In a request: send the QP's own Q_Key instead. */
#define ROCE_MANAGEMENT_QP 1u
#define ROCE_RNR_RETRY_FOR_EVER 7

/* An opcode is a transport plus an operation. */
enum roce_transport {
	ROCE_RC = 0x00,
	ROCE_UC = 0x20,
	ROCE_UD = 0x60,
	ROCE_TRANSPORT_MASK = 0xe0,
};

enum roce_operation {
	ROCE_SEND_FIRST = 0x00,
	ROCE_SEND_MIDDLE = 0x01,
	ROCE_SEND_LAST = 0x02,
	ROCE_SEND_LAST_IMM = 0x03,
	ROCE_SEND_ONLY = 0x04,
	ROCE_SEND_ONLY_IMM = 0x05,
	ROCE_WRITE_FIRST = 0x06,
	ROCE_WRITE_MIDDLE = 0x07,
	ROCE_WRITE_LAST = 0x08,
	ROCE_WRITE_LAST_IMM = 0x09,
	ROCE_WRITE_ONLY = 0x0a,
	ROCE_WRITE_ONLY_IMM = 0x0b,
	ROCE_READ_REQUEST = 0x0c,
	ROCE_READ_FIRST = 0x0d,
	ROCE_READ_MIDDLE = 0x0e,
	ROCE_READ_LAST = 0x0f,
	ROCE_READ_ONLY = 0x10,
	ROCE_ACKNOWLEDGE = 0x11,
	ROCE_ATOMIC_ACKNOWLEDGE = 0x12,
	ROCE_COMPARE_SWAP = 0x13,
	ROCE_FETCH_ADD = 0x14,
	ROCE_SEND_LAST_INV = 0x16,
	ROCE_SEND_ONLY_INV = 0x17,
	ROCE_CNP = 0x81, /* A whole opcode: congestion notification. */
};

#define ROCE_CNP_RESERVED_BYTES 16

/* Base transport header. */
struct roce_bth {
	uint8_t opcode;
	uint8_t flags;
	rte_be16_t pkey;
	union {
		uint8_t congestion;
		rte_be32_t dest_qp; /* The low 24 bits. */
	};
	union {
		uint8_t ack_request;
		rte_be32_t psn; /* The low 24 bits. */
	};
} __rte_packed;

#define ROCE_BTH_SOLICITED 0x80 /* In `flags`, like the next four. */
#define ROCE_BTH_MIGRATED 0x40
#define ROCE_BTH_PAD_MASK 0x30
#define ROCE_BTH_PAD_SHIFT 4
#define ROCE_BTH_VERSION_MASK 0x0f
#define ROCE_BTH_BECN 0x40 /* In `congestion`. */
#define ROCE_BTH_ACK_REQUEST 0x80

/* RDMA extended header. */
struct roce_reth {
	rte_be64_t address;
	rte_be32_t rkey;
	rte_be32_t length;
} __rte_packed;

struct roce_atomic_eth {
	rte_be64_t address;
	rte_be32_t rkey;
	rte_be64_t swap_add;
	rte_be64_t compare;
} __rte_packed;

/* Datagram extended header. */
struct roce_deth {
	rte_be32_t qkey;
	rte_be32_t source_qp; /* The low 24 bits. */
} __rte_packed;

/* Acknowledgement extended header. */
struct roce_aeth {
	union {
		uint8_t syndrome;
		rte_be32_t msn; /* The low 24 bits. */
	};
} __rte_packed;

struct roce_atomic_ack {
	struct roce_aeth aeth;
	rte_be64_t original;
} __rte_packed;

/* Immediate data, or the key to invalidate: always the last header. */
struct roce_immediate {
	rte_be32_t value;
} __rte_packed;

static_assert(sizeof(struct roce_bth) == 12 && offsetof(struct roce_bth, psn) == 8, "BTH");
static_assert(sizeof(struct roce_reth) == 16, "RETH");
static_assert(sizeof(struct roce_atomic_eth) == 28, "AtomicETH");
static_assert(sizeof(struct roce_deth) == 8, "DETH");
static_assert(sizeof(struct roce_atomic_ack) == 12, "AETH and AtomicAckETH");

/* The most that follows the UDP header, beside the payload of a full packet. */
#define ROCE_MAX_OVERHEAD                                                                          \
	(sizeof(struct roce_bth) + sizeof(struct roce_reth) + sizeof(struct roce_immediate) +      \
	 ROCE_ICRC_BYTES)

enum roce_syndrome {
	ROCE_SYNDROME_KIND = 0xe0,
	ROCE_SYNDROME_VALUE = 0x1f,
	ROCE_KIND_ACK = 0x00,
	ROCE_KIND_RNR = 0x20, /* Its value is a timer code. */
	ROCE_KIND_NAK = 0x60,
	ROCE_ACK = ROCE_KIND_ACK | ROCE_SYNDROME_VALUE, /* "No credit count". */
	ROCE_NAK_SEQUENCE = 0x60,
	ROCE_NAK_INVALID_REQUEST = 0x61,
	ROCE_NAK_ACCESS = 0x62,
	ROCE_NAK_OPERATION = 0x63,
};

/* What an opcode stands for. */
enum roce_trait {
	ROCE_STARTS = 1 << 0, /* Its message. */
	ROCE_ENDS = 1 << 1,
	ROCE_IS_SEND = 1 << 2,
	ROCE_IS_WRITE = 1 << 3,
	ROCE_IS_READ = 1 << 4,
	ROCE_IS_ATOMIC = 1 << 5,
	ROCE_IS_RESPONSE = 1 << 6,
	ROCE_IS_CNP = 1 << 7,
	ROCE_HAS_IMM = 1 << 8,
	ROCE_HAS_INV = 1 << 9,
	ROCE_HAS_AETH = 1 << 10,
	ROCE_HAS_PAYLOAD = 1 << 11,
};

struct roce_opcode {
	uint16_t traits;       /* 0 for an opcode that is reserved, or not spoken here. */
	uint16_t header_bytes; /* Between the BTH and the payload. */
};

extern const struct roce_opcode rdv_soft_opcodes[UINT8_MAX + 1];

/*
 * PSNs are kept as free-running 32-bit counts, because one message can take 2^23 of them. This is
 * the count with these low 24 bits that is nearest to `near`.
 */
static inline uint32_t
roce_psn_extend(uint32_t psn, uint32_t near)
{
	return near + (uint32_t)((int32_t)((psn - near) << 8) >> 8);
}

static inline int32_t
roce_psn_distance(uint32_t from, uint32_t to)
{
	return (int32_t)(to - from);
}

/* The packets, and so the PSNs, of a message. An empty one takes one. */
static inline uint32_t
roce_packets(uint32_t length, unsigned int mtu_shift)
{
	return length == 0 ? 1 : ((length - 1) >> mtu_shift) + 1;
}

/* The wait that an RNR timer code asks for: 10, 20, 30, 40, 60, 80, 120... and 0 is the longest. */
static inline uint32_t
roce_rnr_microseconds(uint8_t code)
{
	unsigned int step = code == 0 ? ROCE_SYNDROME_VALUE + 1 : code;

	if (step == 1)
		return 10;
	return (step % 2 == 0 ? 10u : 15u) << step / 2;
}

#endif

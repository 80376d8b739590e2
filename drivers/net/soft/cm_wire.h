/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The connection manager's datagrams: InfiniBand Architecture Specification, volume 1, chapter 12,
 * and annex A11 for the IP addresses in a request.
 */
#ifndef RDV_SOFT_CM_WIRE_H
#define RDV_SOFT_CM_WIRE_H

#include <assert.h>

#include <rte_bitops.h>
#include <rte_byteorder.h>
#include <rte_common.h>

#include <rdmadev_cm.h>

#define CM_QKEY 0x80010000u
#define CM_BASE_VERSION 1
#define CM_CLASS 7
#define CM_CLASS_VERSION 2
#define CM_METHOD_SEND 3
#define CM_PERMISSIVE_LID 0xffff

/* A service ID is this, plus the port. */
#define CM_SERVICE_TCP UINT64_C(0x01060000)

enum cm_attribute {
	CM_REQ = 0x10,
	CM_MRA = 0x11,
	CM_REJ = 0x12,
	CM_REP = 0x13,
	CM_RTU = 0x14,
	CM_DREQ = 0x15,
	CM_DREP = 0x16,
};

/* What a REJ or an MRA answers. */
enum cm_answered {
	CM_ANSWERS_REQ,
	CM_ANSWERS_REP,
	CM_ANSWERS_OTHER,
};

static_assert(RTE_BYTE_ORDER == RTE_LITTLE_ENDIAN, "bit-fields are listed from the lowest bit up");

struct cm_u24 {
	uint8_t bytes[3];
};

struct cm_path {
	rte_be16_t local_lid, remote_lid;
	struct rdmadev_gid local_gid, remote_gid;
	rte_be32_t flow_label_and_rate;
	uint8_t traffic_class;
	uint8_t hop_limit;
	uint8_t : 3, subnet_local : 1, sl : 4;
	uint8_t : 3, ack_timeout : 5;
} __rte_packed;

/* An IPv4 address takes the last four bytes, after zeros. */
struct cm_ip_header {
	uint8_t minor_version : 4, major_version : 4;
	uint8_t : 4, ip_version : 4;
	rte_be16_t source_port;
	struct rdmadev_gid source, destination;
} __rte_packed;

struct cm_req {
	rte_be64_t service_id;
	rte_be64_t guid;
	rte_be32_t reserved, qkey;
	struct cm_u24 qp_num;
	uint8_t responder_resources;
	struct cm_u24 local_eecn;
	uint8_t initiator_depth;
	struct cm_u24 remote_eecn;
	uint8_t flow_control : 1, transport : 2, remote_response_timeout : 5;
	struct cm_u24 psn;
	uint8_t retries : 3, local_response_timeout : 5;
	rte_be16_t pkey;
	uint8_t rnr_retries : 3, rdc_exists : 1, mtu : 4;
	uint8_t extended_transport : 3, srq : 1, cm_retries : 4;
	struct cm_path primary, alternate;
	struct cm_ip_header ip;
	uint8_t data[RDMADEV_CM_CONNECT_DATA];
} __rte_packed;

struct cm_rep {
	rte_be32_t qkey;
	struct cm_u24 qp_num;
	uint8_t reserved[5];
	struct cm_u24 psn;
	uint8_t reserved2;
	uint8_t responder_resources;
	uint8_t initiator_depth;
	uint8_t flow_control : 1, failover : 2, ack_delay : 5;
	uint8_t : 4, srq : 1, rnr_retries : 3;
	rte_be64_t guid;
	uint8_t data[RDMADEV_CM_ACCEPT_DATA];
} __rte_packed;

struct cm_rej {
	uint8_t : 6, answers : 2;
	uint8_t : 1, info_length : 7;
	rte_be16_t reason;
	union {
		uint8_t bytes[72];
		rte_be64_t guid; /* The sender's, when it has timed out. */
		struct {
			uint8_t : 4, mtu : 4; /* The one that it could take. */
		};
	} __rte_packed info;
	uint8_t data[RDMADEV_CM_REJECT_DATA];
} __rte_packed;

struct cm_mra {
	uint8_t : 6, answers : 2;
	uint8_t : 3, service_timeout : 5;
} __rte_packed;

struct cm_dreq {
	struct cm_u24 remote_qp_num;
} __rte_packed;

struct cm_message {
	uint8_t base_version, class, class_version, method;
	rte_be16_t status, class_specific;
	rte_be64_t transaction;
	rte_be16_t attribute, reserved;
	rte_be32_t modifier;
	/* The sender's name for the connection, and the receiver's if it is known. */
	rte_be32_t sender_id, receiver_id;
	union {
		struct cm_req req;
		struct cm_rep rep;
		struct cm_rej rej;
		struct cm_mra mra;
		struct cm_dreq dreq;
	};
} __rte_packed;

static_assert(sizeof(struct cm_message) == 256, "every management datagram is this long");
static_assert(offsetof(struct cm_message, req.primary) == 24 + 52, "REQ");
static_assert(offsetof(struct cm_message, req.ip) == 24 + 140, "REQ");
static_assert(offsetof(struct cm_message, req.data) + RDMADEV_CM_CONNECT_DATA == 256, "REQ");
static_assert(offsetof(struct cm_message, rep.data) + RDMADEV_CM_ACCEPT_DATA == 256, "REP");
static_assert(offsetof(struct cm_message, rej.data) + RDMADEV_CM_REJECT_DATA == 256, "REJ");

static inline struct cm_u24
cm_u24_of(uint32_t value)
{
	return (struct cm_u24){{(uint8_t)(value >> 16), (uint8_t)(value >> 8), (uint8_t)value}};
}

static inline uint32_t
cm_u24_value(struct cm_u24 field)
{
	return (uint32_t)field.bytes[0] << 16 | (uint32_t)field.bytes[1] << 8 | field.bytes[2];
}

/* The codes 1 to 5 stand for 256 to 4096 bytes. */
#define CM_MTU_UNIT 128u

static inline uint32_t
cm_mtu_bytes(uint8_t code)
{
	return CM_MTU_UNIT << code;
}

static inline uint8_t
cm_mtu_code(uint32_t bytes)
{
	return (uint8_t)rte_log2_u32(bytes / CM_MTU_UNIT);
}

#endif

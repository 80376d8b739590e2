/* SPDX-License-Identifier: BSD-3-Clause */
/* The parts of NVMe 1.3 and NVMe over Fabrics 1.0 that a RAM disk needs. */
#ifndef NVME_H
#define NVME_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_byteorder.h>

static_assert(RTE_BYTE_ORDER == RTE_LITTLE_ENDIAN, "NVMe's fields are used as they are");

#define NVME_PORT 4420
#define NVME_VERSION 0x10300
#define NVME_PAGE 4096
#define NVME_NQN_BYTES 256
#define NVME_ANY_CONTROLLER 0xffff
#define NVME_LAST_CONTROLLER 0xffef
#define NVME_CAPSULE_UNIT 16

/* The private data of the connection manager's messages. */
struct nvme_rdma_request {
	uint16_t format, queue_id, host_receives, last_slot;
};

struct nvme_rdma_accept {
	uint16_t format, receives;
};

struct nvme_rdma_reject {
	uint16_t format, reason;
};

enum nvme_reject_reason {
	NVME_REJECT_FORMAT = 2,
	NVME_REJECT_QUEUE_ID = 3,
	NVME_REJECT_QUEUE_SIZE = 4,
	NVME_REJECT_NO_RESOURCES = 6,
};

enum nvme_opcode {
	/* On an I/O queue. */
	NVME_FLUSH = 0x00,
	NVME_WRITE = 0x01,
	NVME_READ = 0x02,
	/* On the admin queue. */
	NVME_GET_LOG = 0x02,
	NVME_IDENTIFY = 0x06,
	NVME_ABORT = 0x08,
	NVME_SET_FEATURE = 0x09,
	NVME_AWAIT_EVENT = 0x0c,
	NVME_KEEP_ALIVE = 0x18,
	/* On either. */
	NVME_FABRICS = 0x7f,
};

enum nvme_fabrics_type {
	NVME_SET_PROPERTY = 0,
	NVME_CONNECT = 1,
	NVME_GET_PROPERTY = 4,
};

enum nvme_property {
	NVME_CAPABILITIES = 0x00,
	NVME_VERSION_PROPERTY = 0x08,
	NVME_CONFIGURATION = 0x14,
	NVME_STATUS = 0x1c,
};

#define NVME_CAP_TIMEOUT_15_S (UINT64_C(30) << 24)
#define NVME_CAP_NVM_COMMANDS (UINT64_C(1) << 37)
#define NVME_CONFIG_ENABLE 1u
#define NVME_CONFIG_SHUT_DOWN (3u << 14)
#define NVME_STATUS_READY 1u
#define NVME_STATUS_SHUT_DOWN (2u << 2)

enum nvme_subject {
	NVME_IDENTIFY_NAMESPACE = 0,
	NVME_IDENTIFY_CONTROLLER = 1,
	NVME_IDENTIFY_NAMESPACE_LIST = 2,
	NVME_IDENTIFY_NAMESPACE_NAMES = 3,
	NVME_IDENTIFY_COMMAND_SET = 6,
	NVME_LOG_ERRORS = 1,
	NVME_LOG_FIRMWARE = 3,
	NVME_FEATURE_QUEUES = 7,
};

enum nvme_status {
	NVME_SUCCESS = 0x000,
	NVME_BAD_OPCODE = 0x001,
	NVME_BAD_FIELD = 0x002,
	NVME_BAD_NAMESPACE = 0x00b,
	NVME_BAD_SEQUENCE = 0x00c,
	NVME_BAD_SGL_LENGTH = 0x00f,
	NVME_BAD_SGL_TYPE = 0x011,
	NVME_BAD_SGL_OFFSET = 0x016,
	NVME_BAD_BLOCK_RANGE = 0x080,
	NVME_BAD_LOG = 0x109,
	NVME_CONTROLLER_BUSY = 0x181,
	NVME_BAD_CONNECT = 0x182,
	NVME_DO_NOT_RETRY = 0x4000,
};

/* With NVME_BAD_CONNECT, the result names a field of the data. */
#define NVME_BAD_CONNECT_DATA(field) (1u << 16 | offsetof(struct nvme_connect_data, field))
#define NVME_NOT_ABORTED 1

enum nvme_sgl_type {
	NVME_SGL_IN_CAPSULE = 0x01,
	NVME_SGL_KEYED = 0x40,
	NVME_SGL_KEYED_ONCE = 0x4f, /* The response should invalidate the key. */
};

/* Where a command's data is. In the capsule, `address` is an offset. */
struct nvme_sgl {
	uint64_t address;
	uint64_t length : 24, key : 32, type : 8;
};

struct nvme_command {
	uint8_t opcode, flags;
	uint16_t id;
	union {
		uint32_t namespace_id;
		uint8_t fabrics_type;
	};
	uint8_t unused[16];
	struct nvme_sgl sgl;
	union {
		struct {
			uint64_t first_block;
			uint16_t more_blocks;
		} io;
		struct {
			uint8_t subject, unused;
			uint16_t more_words; /* Of a log. */
		} admin;
		struct {
			uint16_t format, queue_id, last_slot, attributes;
			uint32_t keep_alive_ms;
		} connect;
		struct {
			uint32_t attributes, offset;
			uint64_t value;
		} property;
		uint8_t room[24];
	};
};

struct nvme_response {
	uint64_t result;
	uint16_t head, queue_id, command_id;
	uint16_t phase : 1, status : 15;
};

struct nvme_connect_data {
	uint8_t host_id[16];
	uint16_t controller;
	uint8_t unused[238];
	char subsystem[NVME_NQN_BYTES], host[NVME_NQN_BYTES];
	uint8_t unused_768[256];
};

/* The pages that Identify gives. Each gap is named for its offset. */
struct nvme_controller_page {
	uint8_t unused_0[4];
	char serial[20], model[40], firmware[8];
	uint8_t unused_72[4];
	uint8_t sharing, log2_max_pages;
	uint16_t controller;
	uint32_t version;
	uint8_t unused_84[236];
	uint16_t keep_alive_tenths;
	uint8_t unused_322[190];
	uint8_t command_sizes, response_sizes;
	uint16_t max_commands;
	uint32_t namespaces;
	uint8_t unused_520[16];
	uint32_t sgl_support;
	uint8_t unused_540[228];
	char subsystem[NVME_NQN_BYTES];
	uint8_t unused_1024[768];
	uint32_t command_capsule_units, response_capsule_units;
	uint8_t unused_1800[3];
	uint8_t max_sgls;
};

#define NVME_MANY_CONTROLLERS 2
#define NVME_COMMANDS_OF_64 0x66
#define NVME_RESPONSES_OF_16 0x44
#define NVME_SGLS_KEYED_AND_IN_CAPSULE (1u | 1u << 2 | 1u << 20)

struct nvme_namespace_page {
	uint64_t blocks, capacity, used;
	uint8_t unused_24[6];
	uint8_t shared;
	uint8_t unused_31[73];
	uint64_t guid[2];
	uint8_t unused_120[10];
	uint8_t log2_block_bytes;
};

static_assert(sizeof(struct nvme_command) == 64 && sizeof(struct nvme_response) == 16, "capsules");
static_assert(sizeof(struct nvme_connect_data) == 1024, "Connect");
static_assert(offsetof(struct nvme_controller_page, max_sgls) == 1803, "MSDBD");
static_assert(offsetof(struct nvme_namespace_page, log2_block_bytes) == 130, "LBADS");

#endif

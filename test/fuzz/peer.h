/* SPDX-License-Identifier: BSD-3-Clause */
/* A host at the far end of a software adapter's ring port, which sends what the input says. */
#ifndef TEST_FUZZ_PEER_H
#define TEST_FUZZ_PEER_H

#include <stdalign.h>

#include "fuzz.h"
#include "soft/site.h"

#define PEER_MTU 256u
#define PEER_MAX_PAYLOAD (2 * PEER_MTU)
#define PEER_MAX_FRAME (PEER_MAX_PAYLOAD + 256)

extern struct peer {
	struct site *site; /* The adapter. */
	bool ipv6;
	uint16_t vlan;
	struct rdmadev_gid gid, adapter_gid;
} peer;

struct frame {
	alignas(uint64_t) uint8_t bytes[PEER_MAX_FRAME];
	uint32_t length, network_offset;
};

/* Two adapters that differ in format, engines and VLAN stay open from one to the other. */
void peer_start(void);
void peer_stop(void);

/* Sets `peer` for one run. */
void peer_choose(struct fuzz_input *input);

/* Each starts a frame, and returns its last part, which is zeroed: `length` bytes, or the BTH. */
void *frame_begin(struct frame *frame, uint16_t ether_type, uint32_t length);
void *frame_begin_ip(struct frame *frame, uint8_t protocol, uint32_t length);
struct roce_bth *frame_begin_roce(struct frame *frame, uint8_t opcode, uint32_t dest_qp,
				  uint32_t psn, uint32_t payload);

/* Sends a copy with right checksums. The input may damage it before those are made, and after. */
void peer_send(struct fuzz_input *input, struct frame frame);

/* Sends ARP, an echo request, neighbour discovery, or any bytes. */
void peer_send_other(struct fuzz_input *input);

/* Runs the adapter for a while. Its RoCE packets must be sound, and go to `heard` if that is set.
 */
void peer_listen(void (*heard)(const struct rdv_soft_packet *packet));

/* Ends a run: the adapter must have let go of every frame. */
void peer_finish(void);

#endif

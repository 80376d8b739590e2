/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames: where they come from, how they are built, and how they leave an engine. */
#ifndef RDV_SOFT_LINK_H
#define RDV_SOFT_LINK_H

#include "net/soft/soft.h"

#define RDV_SOFT_HEADER_ROOM 80 /* From the Ethernet header to the BTH, at the longest. */
#define RDV_SOFT_SHORT_HEADER 64

/* How to reach one peer: the headers that all packets to it share. */
struct rdv_soft_path {
	alignas(uint64_t) uint8_t header[RDV_SOFT_HEADER_ROOM];
	uint8_t ip_offset, bth_offset;
	bool ipv4;
	bool remote;	   /* It leads through the port. */
	uint16_t ipv4_sum; /* Of the IPv4 header with a length of 0. */
	struct rdv_soft_lane *lane;
	/* The MAC address holds for this version of the neighbours, and until this TSC cycle. */
	uint32_t version;
	uint64_t expires;
	struct rdmadev_address address;
};

/* Creates the device's frames and the rings between its engines. */
int rdv_soft_link_open(struct rdv_soft_device *device);
void rdv_soft_link_close(struct rdv_soft_device *device);

bool rdv_soft_is_unicast(const struct rdmadev_gid *gid);
bool rdv_soft_is_on_link(const struct rdv_soft_subnet *subnet, const struct rdmadev_gid *gid);

bool rdv_soft_reaches(const struct rdv_soft_device *device, const struct rdmadev_gid *gid);

/* Returns 0, or fails if the device has no way to an address. */
int rdv_soft_address_check(const struct rdv_soft_device *device,
			   const struct rdmadev_address *address);

/* Builds the headers for an address that passed the check. */
void rdv_soft_path_init(struct rdv_soft_engine *engine, struct rdv_soft_path *path,
			const struct rdmadev_address *address, uint32_t source_qp);

/* Points the path at a QP there, and chooses the lane. */
void rdv_soft_path_aim(struct rdv_soft_engine *engine, struct rdv_soft_path *path,
		       uint32_t dest_qp);

/* Looks the next hop up. Until it is known the path leads to the parking. */
void rdv_soft_path_resolve(struct rdv_soft_engine *engine, struct rdv_soft_path *path, bool doubt);

/* Comes before each run of frames on a path. */
static __rte_always_inline void
rdv_soft_path_refresh(struct rdv_soft_engine *engine, struct rdv_soft_path *path)
{
	if (path->remote &&
	    unlikely(path->version != __atomic_load_n(&engine->device->neighbours_version,
						      __ATOMIC_RELAXED) ||
		     rdv_soft_now(engine) >= path->expires))
		rdv_soft_path_resolve(engine, path, false);
}

/* Moves the parked frames whose next hop has answered to the port's lane, and drops the old. */
void rdv_soft_unpark(struct rdv_soft_engine *engine);

/* Returns where the network's header goes. */
uint8_t *rdv_soft_write_ethernet(const struct rdv_soft_device *device, uint8_t *frame,
				 const struct rte_ether_addr *to, uint16_t ether_type,
				 uint8_t priority);

/* Both are the slow halves of rdv_soft_lane_ready(). */
bool rdv_soft_lane_refresh(const struct rdv_soft_engine *engine, struct rdv_soft_lane *lane);
bool rdv_soft_stash_refill(struct rdv_soft_engine *engine);

/* Whether a frame can be built for a lane now. Nothing is dropped for want of room. */
static __rte_always_inline bool
rdv_soft_lane_ready(struct rdv_soft_engine *engine, struct rdv_soft_lane *lane)
{
	return (likely(lane->count < lane->limit) || rdv_soft_lane_refresh(engine, lane)) &&
	       (likely(engine->stashed != 0) || rdv_soft_stash_refill(engine));
}

/* The last word before the ICRC, so that no padding shows an older packet's bytes. */
static __rte_always_inline void
rdv_soft_clear_padding(uint8_t *ip, uint32_t ip_length)
{
	memset(ip + ip_length - ROCE_ICRC_BYTES - sizeof(uint32_t), 0, sizeof(uint32_t));
}

/*
 * Starts a packet on a lane that is ready, and returns its BTH. The caller writes the opcode's
 * other headers and the payload, and then commits the frame or just leaves it.
 */
static __rte_always_inline struct roce_bth *
rdv_soft_frame_begin(struct rdv_soft_engine *engine, const struct rdv_soft_path *path,
		     uint8_t opcode, uint32_t psn, uint32_t payload)
{
	struct rte_mbuf *mbuf = engine->stash[engine->stashed - 1];
	uint8_t *frame = rte_pktmbuf_mtod(mbuf, uint8_t *);
	uint8_t *ip = frame + path->ip_offset;
	struct roce_bth *bth = (struct roce_bth *)(frame + path->bth_offset);
	struct rte_udp_hdr *udp = (struct rte_udp_hdr *)bth - 1;
	struct rdv_soft_lane *lane = path->lane;
	bool ipv4 = path->ipv4;
	uint32_t sum = path->ipv4_sum;
	uint32_t pad = -payload % 4;
	uint32_t udp_length = sizeof(*udp) + sizeof(*bth) + rdv_soft_opcodes[opcode].header_bytes +
			      payload + pad + ROCE_ICRC_BYTES;
	uint32_t ip_length = (uint32_t)((uint8_t *)udp - ip) + udp_length;

	mbuf->pkt_len = mbuf->data_len = (uint16_t)(path->ip_offset + ip_length);
	lane->spans[lane->count] = (struct rdv_soft_span){ip, ip_length, false};
	if (likely(ipv4)) {
		struct rte_ipv4_hdr *header = (struct rte_ipv4_hdr *)ip;
		rte_be16_t total_length = rte_cpu_to_be_16((uint16_t)ip_length);

		memcpy(frame, path->header, RDV_SOFT_SHORT_HEADER);
		sum += total_length;
		header->total_length = total_length;
		header->hdr_checksum = (uint16_t) ~(sum + (sum >> 16));
	} else {
		memcpy(frame, path->header, RDV_SOFT_HEADER_ROOM);
		((struct rte_ipv6_hdr *)ip)->payload_len = rte_cpu_to_be_16((uint16_t)udp_length);
	}
	udp->dgram_len = rte_cpu_to_be_16((uint16_t)udp_length);
	rdv_soft_clear_padding(ip, ip_length);
	bth->opcode = opcode;
	bth->flags = (uint8_t)(ROCE_BTH_MIGRATED | pad << ROCE_BTH_PAD_SHIFT);
	bth->psn = rte_cpu_to_be_32(psn & ROCE_24_BITS);
	return bth;
}

/* Its headers may still be changed until the lane is flushed. */
static __rte_always_inline void
rdv_soft_frame_commit(struct rdv_soft_engine *engine, struct rdv_soft_lane *lane)
{
	lane->frames[lane->count++] = engine->stash[--engine->stashed];
	engine->busy_lanes |= lane->bit;
}

/* Seals the staged frames and sends them. Returns how many there were. */
unsigned int rdv_soft_lane_flush(struct rdv_soft_engine *engine, struct rdv_soft_lane *lane);

/* Passes a frame that arrived here on to the engine of its QP, or drops it. */
void rdv_soft_hand_over(struct rdv_soft_engine *engine, uint16_t to, struct rte_mbuf *frame);

/* A frame of this length, or a copy in one piece. NULL, and counted, if that cannot be had. */
struct rte_mbuf *rdv_soft_frame_take(struct rdv_soft_engine *engine, size_t length);
struct rte_mbuf *rdv_soft_frame_copy(struct rdv_soft_engine *engine, const struct rte_mbuf *frame);

/* Whether a frame is one buffer, to which nobody else has a reference. */
static __rte_always_inline bool
rdv_soft_is_private(const struct rte_mbuf *frame)
{
	return frame->nb_segs == 1 && rte_mbuf_refcnt_read(frame) == 1 && RTE_MBUF_DIRECT(frame);
}

/* Frees frames from any pool. */
void rdv_soft_frames_free(struct rdv_soft_engine *engine, struct rte_mbuf **frames, unsigned int n);

/* impair.c: returns how many frames there are afterwards, which is at most `room`. */
unsigned int rdv_soft_impair(struct rdv_soft_engine *engine, struct rte_mbuf **frames,
			     unsigned int n, unsigned int room);

/* How many frames may be impaired in this room, so that the duplicates fit too. */
static inline unsigned int
rdv_soft_before_copies(const struct rdv_soft_engine *engine, unsigned int room)
{
	return likely(!engine->impaired) || engine->chances.duplicate == 0 ? room : room / 2;
}

/* With pcapng's numbers. */
enum rdv_soft_direction {
	RDV_SOFT_INBOUND = 1,
	RDV_SOFT_OUTBOUND = 2,
};

/* capture.c */
int rdv_soft_capture_open(struct rdv_soft_device *device, const char *path, uint64_t most_frames);
void rdv_soft_capture_free(struct rdv_soft_capture *capture);
void rdv_soft_capture(struct rdv_soft_engine *engine, struct rte_mbuf *const *frames,
		      unsigned int n, enum rdv_soft_direction direction);

/* What befalls each frame that is sent, or comes from the port. As rdv_soft_impair(). */
static inline unsigned int
rdv_soft_cross_link(struct rdv_soft_engine *engine, struct rte_mbuf **frames, unsigned int n,
		    unsigned int room, enum rdv_soft_direction direction)
{
	if (unlikely(engine->impaired))
		n = rdv_soft_impair(engine, frames, n, room);
	if (unlikely(__atomic_load_n(&engine->device->capture, __ATOMIC_RELAXED) != NULL))
		rdv_soft_capture(engine, frames, n, direction);
	return n;
}

#endif

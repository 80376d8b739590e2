/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What only the software adapter has. Each control call here fails with -ENOTSUP on another
 * driver's device.
 */
#ifndef RDMADEV_SOFT_H
#define RDMADEV_SOFT_H

#include <rdmadev_device.h>

RDMADEV_API_BEGIN

struct rte_ether_addr;
struct rte_mbuf;

/**
 * Gives an engine the frames that the application received on a port that it shares (`share=1`).
 * The adapter takes and frees its own: RoCE and echo requests for its addresses. The others, ARP
 * and neighbour discovery included, are moved to the front in order, and it returns how many they
 * are.
 * Any lcore may call. It waits for a pass of the engine that another lcore has begun.
 */
uint16_t rdmadev_soft_input(struct rdmadev *dev, uint16_t engine_index, struct rte_mbuf **frames,
			    uint16_t n);

/** Reads an IPv4 or IPv6 address as a GID. Needs no device. */
int rdmadev_soft_gid_parse(const char *text, struct rdmadev_gid *gid);

/**
 * Fixes a neighbour's MAC address, so that it is never asked for; NULL undoes that.
 * -ENOSPC: the table has no room for it. -ENOTSUP: the device has no port.
 */
int rdmadev_soft_neighbour_set(struct rdmadev *dev, const struct rdmadev_gid *gid,
			       const struct rte_ether_addr *mac);

/**
 * For senders with fixed numbers: gives a region of one piece this remote key instead of its random
 * one, and has peers call its first byte `remote_addr`, which must have that byte's alignment to 8.
 * Call it once, before the key is used. -EEXIST: the key is taken.
 */
int rdmadev_soft_mr_set_rkey(struct rdmadev_mr *mr, uint32_t rkey, uint64_t remote_addr);

/** What happens to frames on purpose, each in percent. */
struct rdmadev_soft_impairments {
	double loss;
	double duplicate;
	double reorder; /**< Falls behind others of its burst. */
	double corrupt; /**< Has one bit flipped. */
	uint64_t seed;
};

/** Replaces what the device's arguments asked for, also under traffic. */
int rdmadev_soft_impair(struct rdmadev *dev, const struct rdmadev_soft_impairments *wanted);

/**
 * Writes the device's frames, as impaired, to a new pcapng file that only its owner can read: at
 * most `most_frames` of them, or all if that is 0. It may be called under traffic.
 * -EBUSY: a capture is running. Otherwise the errors are those of creating the file.
 */
int rdmadev_soft_capture_start(struct rdmadev *dev, const char *path, uint64_t most_frames);

/**
 * Closes the capture, and tells how many frames it has unless `frames` is NULL.
 * -ENOENT: none is running. -EIO: it is closed, but a write failed and the frames end there.
 */
int rdmadev_soft_capture_stop(struct rdmadev *dev, uint64_t *frames);

/**
 * One of the counters that rdmadev_port_xstats() lists. Any thread may call, and it never blocks.
 * -ENOENT: there is none of that name.
 */
int rdmadev_soft_counter(const struct rdmadev *dev, const char *name, uint64_t *value);

RDMADEV_API_END

#endif

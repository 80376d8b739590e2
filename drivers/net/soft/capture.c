/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The adapter's traffic as a pcapng file. DPDK's writer describes only ethdev ports, and so cannot
 * record a device that has none.
 */
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "net/soft/link.h"

enum {
	BLOCK_INTERFACE = 1,
	BLOCK_PACKET = 6,
	BLOCK_SECTION = 0x0a0d0d0a,
	BYTE_ORDER_MAGIC = 0x1a2b3c4d,
	LINK_ETHERNET = 1,
	OPTION_PACKET_FLAGS = 2,
	OPTION_TIME_RESOLUTION = 9,
	NANOSECOND_DIGITS = 9,
};

/* All in the host's byte order, which readers learn from the magic number. */
struct section_block {
	uint32_t type, length, magic;
	uint16_t major, minor;
	int64_t section_length;
	uint32_t length_again;
} __rte_packed;

struct interface_block {
	uint32_t type, length;
	uint16_t link_type, reserved;
	uint32_t snap_length;
	uint16_t option, option_length;
	uint8_t resolution, padding[3];
	uint32_t end_of_options, length_again;
};

struct packet_head {
	uint32_t type, length, interface, time_high, time_low, captured_length, original_length;
};

struct packet_tail {
	uint16_t option, option_length;
	uint32_t direction, end_of_options, length_again;
};

struct rdv_soft_capture {
	FILE *file;
	uint64_t most_frames;
	uint64_t frames; /* Atomic; it may pass the limit. */
};

static int
create_file(const char *path, FILE **file)
{
	const struct section_block section = {
		.type = BLOCK_SECTION,
		.length = sizeof(section),
		.magic = BYTE_ORDER_MAGIC,
		.major = 1,
		.section_length = -1,
		.length_again = sizeof(section),
	};
	const struct interface_block interface = {
		.type = BLOCK_INTERFACE,
		.length = sizeof(interface),
		.link_type = LINK_ETHERNET,
		.option = OPTION_TIME_RESOLUTION,
		.option_length = sizeof(interface.resolution),
		.resolution = NANOSECOND_DIGITS,
		.length_again = sizeof(interface),
	};
	/* It will hold keys and data, so it is private; and it replaces nothing. */
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	int error;

	*file = fd >= 0 ? fdopen(fd, "w") : NULL;
	if (*file != NULL && fwrite(&section, sizeof(section), 1, *file) == 1 &&
	    fwrite(&interface, sizeof(interface), 1, *file) == 1 && fflush(*file) == 0)
		return 0;
	error = errno;
	if (*file != NULL)
		fclose(*file);
	else if (fd >= 0)
		close(fd);
	if (fd >= 0)
		unlink(path);
	return rdv_fail(error, "cannot create the capture %s: %s", path, strerror(error));
}

int
rdv_soft_capture_open(struct rdv_soft_device *device, const char *path, uint64_t most_frames)
{
	struct rdv_soft_capture *capture;
	int ret;

	if (device->capture != NULL)
		return rdv_fail(EBUSY, "a capture is running already");
	capture = rdv_alloc("a capture", sizeof(*capture), 0, device->socket_id);
	if (capture == NULL)
		return -ENOMEM;
	capture->most_frames = most_frames != 0 ? most_frames : UINT64_MAX;
	ret = create_file(path, &capture->file);
	if (ret != 0)
		rte_free(capture);
	else /* Pairs with the acquire in rdv_soft_capture(). */
		__atomic_store_n(&device->capture, capture, __ATOMIC_RELEASE);
	return ret;
}

void
rdv_soft_capture_free(struct rdv_soft_capture *capture)
{
	if (capture != NULL)
		fclose(capture->file);
	rte_free(capture);
}

int
rdmadev_soft_capture_start(struct rdmadev *dev, const char *path, uint64_t most_frames)
{
	struct rdv_soft_device *device = rdv_soft_device_of(dev);
	int ret;

	if (device == NULL)
		return -ENOTSUP;
	if (path == NULL)
		return rdv_fail(EINVAL, "a capture needs a path");
	rdv_device_lock(dev);
	ret = rdv_soft_capture_open(device, path, most_frames);
	rdv_device_unlock(dev);
	return ret;
}

int
rdmadev_soft_capture_stop(struct rdmadev *dev, uint64_t *frames)
{
	struct rdv_soft_device *device = rdv_soft_device_of(dev);
	struct rdv_soft_capture *capture;
	bool whole;

	if (device == NULL)
		return -ENOTSUP;
	rdv_device_lock(dev);
	capture = __atomic_exchange_n(&device->capture, NULL, __ATOMIC_RELAXED);
	rdv_device_unlock(dev);
	if (capture == NULL)
		return rdv_fail(ENOENT, "no capture is running");
	rdv_soft_synchronize(device);
	whole = !ferror(capture->file);
	if (frames != NULL)
		*frames = RTE_MIN(capture->frames, capture->most_frames);
	rdv_soft_capture_free(capture);
	return whole ? 0 : rdv_fail(EIO, "the capture was cut short by a failed write");
}

static void
write_packet(FILE *file, const struct rte_mbuf *frame, uint64_t nanoseconds,
	     enum rdv_soft_direction direction)
{
	const uint32_t zeros = 0, padding = -(uint32_t)frame->data_len % sizeof(zeros);
	const uint32_t length =
		sizeof(struct packet_head) + frame->data_len + padding + sizeof(struct packet_tail);
	const struct packet_head head = {
		.type = BLOCK_PACKET,
		.length = length,
		.time_high = (uint32_t)(nanoseconds >> 32),
		.time_low = (uint32_t)nanoseconds,
		.captured_length = frame->data_len,
		.original_length = frame->pkt_len,
	};
	const struct packet_tail tail = {OPTION_PACKET_FLAGS, sizeof(tail.direction), direction, 0,
					 length};

	fwrite(&head, sizeof(head), 1, file);
	fwrite(rte_pktmbuf_mtod(frame, const void *), 1, frame->data_len, file);
	fwrite(&zeros, 1, padding, file);
	fwrite(&tail, sizeof(tail), 1, file);
}

/* Returns how many of n more frames are within the limit. */
static unsigned int
reserve_frames(struct rdv_soft_capture *capture, unsigned int n)
{
	uint64_t before = __atomic_load_n(&capture->frames, __ATOMIC_RELAXED);

	if (before < capture->most_frames)
		before = __atomic_fetch_add(&capture->frames, n, __ATOMIC_RELAXED);
	return before < capture->most_frames ? RTE_MIN(capture->most_frames - before, n) : 0;
}

void
rdv_soft_capture(struct rdv_soft_engine *engine, struct rte_mbuf *const *frames, unsigned int n,
		 enum rdv_soft_direction direction)
{
	struct rdv_soft_capture *capture =
		__atomic_load_n(&engine->device->capture, __ATOMIC_ACQUIRE);
	struct timespec now;
	FILE *file;

	if (capture == NULL)
		return;
	n = reserve_frames(capture, n);
	if (n == 0)
		return;
	file = capture->file;
	flockfile(file);
	clock_gettime(CLOCK_REALTIME, &now);
	/* After an error nothing more is written, so that the file is sound as far as it goes. */
	for (unsigned int i = 0; i < n && !ferror(file); i++)
		write_packet(file, frames[i], (uint64_t)now.tv_sec * NS_PER_S + now.tv_nsec,
			     direction);
	if (ferror(file) || fflush(file) != 0)
		rdv_count(&engine->counters[RDV_SOFT_CAPTURE_ERRORS], n);
	funlockfile(file);
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* Making things go wrong on purpose, and recording the frames. */
#include <rdmadev_soft.h>

#include "testpmd.h"

static int
command_fault_qp(const struct value *args)
{
	const struct qp *qp = args[P_QP].object;
	struct rdmadev_fault fault = {
		.recv = args[P_RECV].given,
		.after = args[P_AFTER].number,
		.status = args[P_STATUS].number,
		.vendor_err = args[P_VENDOR].number,
	};

	return check(rdmadev_qp_inject_fault(qp->qp, &fault), "inject the fault");
}

static int
command_fault_link(const struct value *args)
{
	const struct device *device = device_chosen(args);
	struct rdmadev_soft_impairments wanted = {
		.loss = args[P_LOSS].real,
		.duplicate = args[P_DUPLICATE].real,
		.reorder = args[P_REORDER].real,
		.corrupt = args[P_CORRUPT].real,
		.seed = args[P_SEED].number,
	};

	if (device == NULL || check(rdmadev_soft_impair(device->dev, &wanted), "impair the link"))
		return -1;
	printf("Device %u: loss %g%%, duplicate %g%%, reorder %g%%, corrupt %g%%\n", device->id,
	       wanted.loss, wanted.duplicate, wanted.reorder, wanted.corrupt);
	return 0;
}

static int
command_fault_device(const struct value *args)
{
	const struct device *device = args[P_DEVICE].object;

	return check(rdmadev_fail(device->dev), "fail the device");
}

static int
command_capture_start(const struct value *args)
{
	struct device *device = device_chosen(args);

	if (device == NULL ||
	    check(rdmadev_soft_capture_start(device->dev, args[P_FILE].text, args[P_FRAMES].number),
		  "capture"))
		return -1;
	device->capturing = true;
	return 0;
}

int
capture_stop(struct device *device)
{
	uint64_t frames;

	device->capturing = false;
	if (check(rdmadev_soft_capture_stop(device->dev, &frames), "end the capture"))
		return -1;
	printf("Device %u: captured %" PRIu64 " frames\n", device->id, frames);
	return 0;
}

static int
command_capture_stop(const struct value *args)
{
	struct device *device = device_chosen(args);

	return device != NULL ? capture_stop(device) : -1;
}

const struct command fault_commands[] = {
	{"fault qp <qp> <status> [recv] [after] [vendor]",
	 "fail one of its requests, and so the QP", .run = command_fault_qp},
	{"fault link [device] [loss] [duplicate] [reorder] [corrupt] [seed]",
	 "damage frames; what is not named is set to 0", .run = command_fault_link},
	{"fault device <device>", "fail it for good, as if it had been pulled out",
	 .run = command_fault_device},
	{"capture start <file> [device] [frames]", "write frames to a new pcapng file",
	 .run = command_capture_start},
	{"capture stop [device]", "close that file", .run = command_capture_stop},
	{0},
};

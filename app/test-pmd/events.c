/* SPDX-License-Identifier: BSD-3-Clause */
/* What happens unasked is printed at once, and kept for `show events`. */
#include <stdarg.h>

#include "testpmd.h"

#define EVENTS_KEPT 256
#define EVENT_TEXT 240

static struct record {
	double time;
	char text[EVENT_TEXT];
} records[EVENTS_KEPT];
static uint64_t logged;

void
log_event(const char *format, ...)
{
	struct record *record = &records[logged++ % EVENTS_KEPT];
	va_list args;

	record->time = now();
	va_start(args, format);
	vsnprintf(record->text, sizeof(record->text), format, args);
	va_end(args);
	terminal_hide_line();
	puts(record->text);
	terminal_show_line();
}

static void
log_device_event(const struct device *device, const struct rdmadev_event *event)
{
	const char *name = rdmadev_event_name(event->type);

	switch (event->type) {
	case RDMADEV_EVENT_DEVICE_FATAL:
		log_event("Device %u: %s", device->id, name);
		break;
	case RDMADEV_EVENT_PORT_DOWN:
	case RDMADEV_EVENT_PORT_UP:
	case RDMADEV_EVENT_PORT_CHANGED:
		log_event("Port %u: %s", device_port(device, event->port)->id, name);
		break;
	case RDMADEV_EVENT_SRQ_ERROR:
	case RDMADEV_EVENT_SRQ_LIMIT:
		log_event("SRQ %u: %s", ((const struct srq *)event->context)->id, name);
		break;
	case RDMADEV_EVENT_CQ_OVERRUN:
	case RDMADEV_EVENT_CQ_BAD_ENTRY:
		log_event("CQ %u: %s", ((const struct cq *)event->context)->id, name);
		break;
	default:
		log_event("QP %u: %s", ((const struct qp *)event->context)->id, name);
	}
}

/* A flush only follows from something else, which has its own report. */
static void
log_failures(void)
{
	struct qp *qp;

	FOR_EACH(qp, &qps) {
		if (qp->failure_told || !__atomic_load_n(&qp->failed, __ATOMIC_ACQUIRE))
			continue;
		qp->failure_told = true;
		log_event("QP %u: %s failed: %s (vendor code %#x)", qp->id,
			  rdmadev_wc_opcode_name(qp->failure.opcode),
			  rdmadev_wc_status_name(qp->failure.status), qp->failure.vendor_err);
	}
}

void
events_collect(void)
{
	const struct device *device;
	struct rdmadev_event event;

	FOR_EACH(device, &devices)
		for (int n = 0; n < EVENTS_KEPT && rdmadev_event_poll(device->dev, &event, 1) > 0;
		     n++)
			log_device_event(device, &event);
	if (traffic_had_failures())
		log_failures();
}

int
events_show(const struct value *args __rte_unused)
{
	uint64_t first = logged > EVENTS_KEPT ? logged - EVENTS_KEPT : 0;

	if (logged == 0)
		puts("No events");
	if (first > 0)
		printf("%" PRIu64 " earlier events are not kept\n", first);
	for (uint64_t i = first; i < logged; i++)
		printf("%10.3f s ago  %s\n", now() - records[i % EVENTS_KEPT].time,
		       records[i % EVENTS_KEPT].text);
	return 0;
}

int
events_clear(const struct value *args __rte_unused)
{
	logged = 0;
	return 0;
}

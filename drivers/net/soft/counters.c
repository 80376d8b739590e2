/* SPDX-License-Identifier: BSD-3-Clause */
#include <strings.h>

#include "net/soft/soft.h"

static const char *const names[RDV_SOFT_COUNTERS] = {
	[RDV_SOFT_TX_PACKETS] = "tx_packets",
	[RDV_SOFT_TX_BYTES] = "tx_bytes",
	[RDV_SOFT_RX_PACKETS] = "rx_packets",
	[RDV_SOFT_RX_BYTES] = "rx_bytes",
	[RDV_SOFT_HANDED_OVER] = "handed_over",
	[RDV_SOFT_RESENT_PACKETS] = "resent_packets",
	[RDV_SOFT_RETRY_TIMEOUT] = "retry_timeout",
	[RDV_SOFT_RETRY_PROBE] = "retry_probe",
	[RDV_SOFT_RETRY_SEQUENCE_NAK] = "retry_sequence_nak",
	[RDV_SOFT_RETRY_MISSING_RESPONSE] = "retry_missing_response",
	[RDV_SOFT_RETRY_RNR] = "retry_rnr",
	[RDV_SOFT_RETRIES_EXCEEDED] = "retries_exceeded",
	[RDV_SOFT_TX_ACKS] = "tx_acks",
	[RDV_SOFT_TX_SEQUENCE_NAKS] = "tx_sequence_naks",
	[RDV_SOFT_TX_RNR_NAKS] = "tx_rnr_naks",
	[RDV_SOFT_TX_FATAL_NAKS] = "tx_fatal_naks",
	[RDV_SOFT_RX_FATAL_NAKS] = "rx_fatal_naks",
	[RDV_SOFT_TX_CNPS] = "tx_cnps",
	[RDV_SOFT_RX_CNPS] = "rx_cnps",
	[RDV_SOFT_DUPLICATE_REQUESTS] = "duplicate_requests",
	[RDV_SOFT_UC_LOSSES] = "uc_losses",
	[RDV_SOFT_NO_MBUF] = "no_mbuf",
	[RDV_SOFT_DROP_NOT_OURS] = "drop_not_ours",
	[RDV_SOFT_DROP_MALFORMED] = "drop_malformed",
	[RDV_SOFT_DROP_OPCODE] = "drop_opcode",
	[RDV_SOFT_DROP_ICRC] = "drop_icrc",
	[RDV_SOFT_DROP_UNKNOWN_QP] = "drop_unknown_qp",
	[RDV_SOFT_DROP_QP_STATE] = "drop_qp_state",
	[RDV_SOFT_DROP_PKEY] = "drop_pkey",
	[RDV_SOFT_DROP_QKEY] = "drop_qkey",
	[RDV_SOFT_DROP_SOURCE] = "drop_source",
	[RDV_SOFT_DROP_OUT_OF_SEQUENCE] = "drop_out_of_sequence",
	[RDV_SOFT_DROP_STALE_RESPONSE] = "drop_stale_response",
	[RDV_SOFT_DROP_NO_RECEIVE] = "drop_no_receive",
	[RDV_SOFT_DROP_INVALID_REQUEST] = "drop_invalid_request",
	[RDV_SOFT_DROP_ACCESS] = "drop_access",
	[RDV_SOFT_DROP_ENGINE_FULL] = "drop_engine_full",
	[RDV_SOFT_DROP_PORT_STALLED] = "drop_port_stalled",
	[RDV_SOFT_DROP_NO_NEIGHBOUR] = "drop_no_neighbour",
	[RDV_SOFT_NEIGHBOUR_QUERIES] = "neighbour_queries",
	[RDV_SOFT_NEIGHBOUR_ANSWERS] = "neighbour_answers",
	[RDV_SOFT_ECHO_REPLIES] = "echo_replies",
	[RDV_SOFT_CAPTURE_ERRORS] = "capture_errors",
	[RDV_SOFT_INJECTED_LOSSES] = "injected_losses",
	[RDV_SOFT_INJECTED_DUPLICATES] = "injected_duplicates",
	[RDV_SOFT_INJECTED_REORDERS] = "injected_reorders",
	[RDV_SOFT_INJECTED_CORRUPTIONS] = "injected_corruptions",
};

static uint64_t
sum(const struct rdv_soft_device *device, enum rdv_soft_counter counter)
{
	uint64_t value = 0;

	for (unsigned int i = 0; i < device->engine_count; i++)
		value += rdv_counter_read(&device->engines[i]->counters[counter]);
	return value;
}

void
rdv_soft_port_stats(struct rdmadev *dev, uint8_t port __rte_unused, struct rdv_stats *stats)
{
	for (unsigned int i = 0; i < RDV_SOFT_COUNTERS; i++)
		rdv_stats_add(stats, names[i], sum(dev->priv, i));
}

int
rdmadev_soft_counter(const struct rdmadev *dev, const char *name, uint64_t *value)
{
	const struct rdv_soft_device *device = rdv_soft_device_of(dev);

	if (device == NULL)
		return -ENOTSUP;
	if (name == NULL || value == NULL)
		return rdv_fail(EINVAL, "a counter needs a name, and a place for its value");
	for (unsigned int i = 0; i < RDV_SOFT_COUNTERS; i++) {
		if (strcasecmp(name, names[i]) == 0) {
			*value = sum(device, i);
			return 0;
		}
	}
	return rdv_fail(ENOENT, "no counter is called \"%s\"; rdmadev_port_xstats() lists them",
			name);
}

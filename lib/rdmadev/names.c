/* SPDX-License-Identifier: BSD-3-Clause */
/* Words for the API's numbers. */
#include <rte_common.h>

#include <rdmadev.h>

static const char *
name_in(const char *const *names, size_t count, unsigned int value)
{
	return value < count && names[value] != NULL ? names[value] : "unknown";
}

const char *
rdmadev_wc_status_name(unsigned int status)
{
	static const char *const names[] = {
		[RDMADEV_WC_SUCCESS] = "success",
		[RDMADEV_WC_LOC_LEN_ERR] = "local length error",
		[RDMADEV_WC_LOC_QP_OP_ERR] = "local QP operation error",
		[RDMADEV_WC_LOC_EEC_OP_ERR] = "local EE context operation error",
		[RDMADEV_WC_LOC_PROT_ERR] = "local protection error",
		[RDMADEV_WC_WR_FLUSH_ERR] = "flushed",
		[RDMADEV_WC_MW_BIND_ERR] = "memory window bind error",
		[RDMADEV_WC_BAD_RESP_ERR] = "bad response",
		[RDMADEV_WC_LOC_ACCESS_ERR] = "local access error",
		[RDMADEV_WC_REM_INV_REQ_ERR] = "remote invalid request",
		[RDMADEV_WC_REM_ACCESS_ERR] = "remote access error",
		[RDMADEV_WC_REM_OP_ERR] = "remote operation error",
		[RDMADEV_WC_RETRY_EXC_ERR] = "transport retries exceeded",
		[RDMADEV_WC_RNR_RETRY_EXC_ERR] = "RNR retries exceeded",
		[RDMADEV_WC_LOC_RDD_VIOL_ERR] = "local RDD violation",
		[RDMADEV_WC_REM_INV_RD_REQ_ERR] = "remote invalid RD request",
		[RDMADEV_WC_REM_ABORT_ERR] = "remote abort",
		[RDMADEV_WC_INV_EECN_ERR] = "invalid EE context number",
		[RDMADEV_WC_INV_EEC_STATE_ERR] = "invalid EE context state",
		[RDMADEV_WC_FATAL_ERR] = "fatal error",
		[RDMADEV_WC_RESP_TIMEOUT_ERR] = "response timeout",
		[RDMADEV_WC_GENERAL_ERR] = "general error",
	};

	return name_in(names, RTE_DIM(names), status);
}

const char *
rdmadev_wc_opcode_name(unsigned int opcode)
{
	static const char *const names[] = {
		[RDMADEV_WC_SEND] = "send",
		[RDMADEV_WC_WRITE] = "write",
		[RDMADEV_WC_READ] = "read",
		[RDMADEV_WC_COMPARE_SWAP] = "compare and swap",
		[RDMADEV_WC_FETCH_ADD] = "fetch and add",
		[RDMADEV_WC_BIND_MW] = "bind memory window",
		[RDMADEV_WC_LOCAL_INV] = "local invalidate",
		[RDMADEV_WC_TSO] = "segmentation offload",
		[RDMADEV_WC_USER] = "user",
		[RDMADEV_WC_QP_RETIRED] = "QP retired",
		[RDMADEV_WC_RECV] = "receive",
		[RDMADEV_WC_RECV_WRITE_IMM] = "receive of a write with immediate",
	};

	return name_in(names, RTE_DIM(names), opcode);
}

const char *
rdmadev_qp_state_name(enum rdmadev_qp_state state)
{
	static const char *const names[] = {
		[RDMADEV_QP_INIT] = "INIT",	    [RDMADEV_QP_RTR] = "RTR",
		[RDMADEV_QP_RTS] = "RTS",	    [RDMADEV_QP_ERROR] = "ERROR",
		[RDMADEV_QP_RETIRING] = "RETIRING", [RDMADEV_QP_RETIRED] = "RETIRED",
	};

	return name_in(names, RTE_DIM(names), state);
}

const char *
rdmadev_qp_wait_name(enum rdmadev_qp_wait wait)
{
	static const char *const names[] = {
		[RDMADEV_WAIT_NOTHING] = "nothing",
		[RDMADEV_WAIT_CONNECTION] = "a connection",
		[RDMADEV_WAIT_TEARDOWN] = "its destruction",
		[RDMADEV_WAIT_POLL] = "a poll of its CQ",
		[RDMADEV_WAIT_PORT] = "its port to come up",
		[RDMADEV_WAIT_ADAPTER] = "the adapter, or a poll of its CQ",
		[RDMADEV_WAIT_ENGINE] = "its engine to send",
		[RDMADEV_WAIT_NEIGHBOUR] = "the next hop's MAC address",
		[RDMADEV_WAIT_ACK] = "an acknowledgement",
		[RDMADEV_WAIT_SILENT_PEER] = "a peer that does not answer",
		[RDMADEV_WAIT_PEER_RECEIVE] = "the peer to post a receive",
		[RDMADEV_WAIT_RECEIVE] = "a receive to be posted",
	};

	return name_in(names, RTE_DIM(names), wait);
}

const char *
rdmadev_qp_type_name(enum rdmadev_qp_type type)
{
	static const char *const names[] = {
		[RDMADEV_QP_RC] = "RC", [RDMADEV_QP_UC] = "UC", [RDMADEV_QP_UD] = "UD"};

	return name_in(names, RTE_DIM(names), type);
}

const char *
rdmadev_event_name(enum rdmadev_event_type type)
{
	static const char *const names[] = {
		[RDMADEV_EVENT_DEVICE_FATAL] = "device failed",
		[RDMADEV_EVENT_PORT_DOWN] = "port down",
		[RDMADEV_EVENT_PORT_UP] = "port up",
		[RDMADEV_EVENT_PORT_CHANGED] = "port changed",
		[RDMADEV_EVENT_QP_FATAL] = "QP failed",
		[RDMADEV_EVENT_QP_INVALID_REQUEST] = "QP got an invalid request",
		[RDMADEV_EVENT_QP_ACCESS_ERROR] = "QP refused an access",
		[RDMADEV_EVENT_QP_ESTABLISHED] = "QP established",
		[RDMADEV_EVENT_QP_LAST_WQE] = "QP took its last WQE",
		[RDMADEV_EVENT_SRQ_ERROR] = "SRQ failed",
		[RDMADEV_EVENT_SRQ_LIMIT] = "SRQ below its limit",
		[RDMADEV_EVENT_CQ_OVERRUN] = "CQ overrun",
		[RDMADEV_EVENT_CQ_BAD_ENTRY] = "CQ had a bad entry",
	};

	return name_in(names, RTE_DIM(names), type);
}

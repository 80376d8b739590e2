/* SPDX-License-Identifier: BSD-3-Clause */
/* What usually lies behind each completion status. */
#include <rte_common.h>

#include <rdmadev.h>

#define RELIABLE_DATAGRAMS                                                                         \
	"Only reliable datagram QPs give this status, and verbs has none: suspect a damaged CQE."

static const char *const causes[RDMADEV_WC_STATUS_COUNT] = {
	[RDMADEV_WC_LOC_LEN_ERR] =
		"A message was longer than the receive buffer (a UD buffer needs 40 bytes more), "
		"or a send was longer than the port or, on UD, the MTU allows.",
	[RDMADEV_WC_LOC_QP_OP_ERR] =
		"The request was malformed: an opcode that this type of QP lacks, too many scatter "
		"entries, or a WQE that changed after its doorbell.",
	[RDMADEV_WC_LOC_EEC_OP_ERR] = RELIABLE_DATAGRAMS,
	[RDMADEV_WC_LOC_PROT_ERR] = "A local buffer is not covered by its lkey: the key is wrong, "
				    "deregistered or of another protection domain, the buffer runs "
				    "past its region, or the region is not writable.",
	[RDMADEV_WC_WR_FLUSH_ERR] =
		"The QP was already in the error state, so this request was given up. Look for the "
		"first completion of this QP with another status, or for a disconnect.",
	[RDMADEV_WC_MW_BIND_ERR] = "A memory window bind, fast registration or invalidation was "
				   "refused: the key was still in use or already invalid, or the "
				   "region lacks the rights or the size asked for.",
	[RDMADEV_WC_BAD_RESP_ERR] =
		"The peer's response did not fit the request. The two ends may disagree on the "
		"path MTU, or the QP may be connected to the wrong peer.",
	[RDMADEV_WC_LOC_ACCESS_ERR] = "An incoming write with immediate named memory here that its "
				      "rkey does not cover, or that is not open to remote writes.",
	[RDMADEV_WC_REM_INV_REQ_ERR] =
		"The peer rejected the request: its QP does not allow this operation, its receive "
		"buffer was too short, it serves fewer reads at once than were sent, an atomic was "
		"misaligned, or the path MTUs differ.",
	[RDMADEV_WC_REM_ACCESS_ERR] =
		"The peer refused the rkey: it is wrong or was deregistered, the address range "
		"leaves the region, or the region lacks the remote access right.",
	[RDMADEV_WC_REM_OP_ERR] = "The peer failed for a reason of its own, most often a bad lkey "
				  "in its receive request. Its own completion says more.",
	[RDMADEV_WC_RETRY_EXC_ERR] =
		"The peer never answered: it has exited or its QP has failed or is not yet "
		"connected; the QP number, PSN, address or GID index is wrong; or the network "
		"loses the packets (MTU, VLAN, congestion).",
	[RDMADEV_WC_RNR_RETRY_EXC_ERR] =
		"The peer had no receive posted for as long as the RNR retries lasted. Post "
		"receives sooner, or allow more retries.",
	[RDMADEV_WC_LOC_RDD_VIOL_ERR] = RELIABLE_DATAGRAMS,
	[RDMADEV_WC_REM_INV_RD_REQ_ERR] = RELIABLE_DATAGRAMS,
	[RDMADEV_WC_REM_ABORT_ERR] = "The operation was abandoned part way: the sender gave up, or "
				     "an on-demand page of the buffer could not be brought in.",
	[RDMADEV_WC_INV_EECN_ERR] = RELIABLE_DATAGRAMS,
	[RDMADEV_WC_INV_EEC_STATE_ERR] = RELIABLE_DATAGRAMS,
	[RDMADEV_WC_FATAL_ERR] = "The adapter has failed. The kernel's log should say why.",
	[RDMADEV_WC_RESP_TIMEOUT_ERR] = "No response came in time: the peer or the path is down.",
	[RDMADEV_WC_GENERAL_ERR] =
		"The adapter gave a code that has no standard meaning. Check that the CQE is read "
		"in the right format, and quote the vendor code to the adapter's maker.",
};

const char *
rdmadev_wc_status_causes(unsigned int status)
{
	return causes[RTE_MIN(status, (unsigned int)RDMADEV_WC_GENERAL_ERR)];
}

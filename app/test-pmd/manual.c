/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting and polling by hand. */
#include <ctype.h>

#include <rte_errno.h>

#include "testpmd.h"

#define BYTES_SHOWN 16
#define TEXT_SHOWN 200

static bool
is_send(enum rdmadev_wr_opcode opcode)
{
	return opcode == RDMADEV_WR_SEND || opcode == RDMADEV_WR_SEND_IMM;
}

static bool
fetches(enum rdmadev_wr_opcode opcode)
{
	return opcode >= RDMADEV_WR_READ;
}

static int
check_datagram(const struct qp *qp, enum rdmadev_wr_opcode opcode, uint32_t size)
{
	struct rdmadev_port_info port;

	if (!is_send(opcode))
		return refuse("QP %u is UD, which carries only sends", qp->id);
	if (check(rdmadev_port_info(qp->plan.cq->device->dev, qp->plan.port->number, &port),
		  "read the port"))
		return -1;
	if (size > port.mtu)
		return refuse("QP %u is UD, whose messages have at most %u bytes, not %u", qp->id,
			      port.mtu, size);
	return 0;
}

static int
check_size(const struct qp *qp, uint32_t size)
{
	if (size <= qp->window.size)
		return 0;
	return refuse("QP %u has buffers of %u bytes, too small for %u; create one with a larger "
		      "'buffer'",
		      qp->id, qp->window.size, size);
}

int
qp_check_request(const struct qp *qp, enum rdmadev_wr_opcode opcode, uint32_t size)
{
	if (check_size(qp, size))
		return -1;
	if (qp->plan.type == RDMADEV_QP_UD)
		return check_datagram(qp, opcode, size);
	if (qp->plan.type == RDMADEV_QP_UC && fetches(opcode))
		return refuse("QP %u is UC, which carries only sends and writes", qp->id);
	if (!is_send(opcode) && qp->remote.address == 0)
		return refuse("the peer of QP %u has named no memory to write or read", qp->id);
	return 0;
}

struct rdmadev_send_wr
qp_request(const struct qp *qp, enum rdmadev_wr_opcode opcode, uint32_t size)
{
	struct rdmadev_send_wr wr = {
		.opcode = opcode,
		.sge = rdmadev_mr_sge(qp->source_mr, qp_source(qp), size),
	};

	if (!fetches(opcode) && size > 0 && size <= qp->plan.max_inline)
		wr.flags = RDMADEV_SEND_INLINE;
	if (qp->plan.type == RDMADEV_QP_UD) {
		wr.ah = qp->ah;
		wr.remote_qp_num = qp->remote_qp_num;
		wr.remote_qkey = QKEY;
	} else {
		wr.remote_addr = qp->remote.address;
		wr.rkey = qp->remote.rkey;
	}
	return wr;
}

static int
check_room(const struct qp *qp, uint32_t count, uint32_t room, const char *what)
{
	if (count <= room)
		return 0;
	return refuse("QP %u has %s for %u more, not %u; poll CQ %u", qp->id, what, room, count,
		      qp->plan.cq->id);
}

static struct rdmadev_send_wr
request_from(const struct qp *qp, enum rdmadev_wr_opcode opcode, uint32_t size,
	     const struct value *args)
{
	struct rdmadev_send_wr wr = qp_request(qp, opcode, size);

	wr.flags |= (args[P_UNSIGNALED].given ? 0 : RDMADEV_SEND_SIGNALED) |
		    (args[P_SOLICITED].given ? RDMADEV_SEND_SOLICITED : 0);
	wr.imm = args[P_IMM].number;
	if (!is_send(opcode)) {
		wr.remote_addr += args[P_OFFSET].number;
		wr.rkey = number_or(&args[P_RKEY], wr.rkey);
	}
	if (opcode == RDMADEV_WR_FETCH_ADD)
		wr.compare_add = args[P_VALUE].number;
	if (opcode == RDMADEV_WR_COMPARE_SWAP) {
		wr.compare_add = args[P_EXPECTED].number;
		wr.swap = args[P_VALUE].number;
	}
	return wr;
}

/* A text or an answer needs a buffer of its own until the request has ended. */
static bool
post_with_buffer(struct qp *qp, struct rdmadev_send_wr *wr, const char *text)
{
	struct pool *pool = qp->pool;
	uint32_t buffer = pool->free[--pool->free_count];

	wr->sge = rdmadev_mr_sge(pool->mr, pool_buffer(pool, buffer), wr->sge.length);
	if (text != NULL)
		memcpy(pool_buffer(pool, buffer), text, wr->sge.length);
	if (traffic_post_one(qp, wr, buffer))
		return true;
	pool_put(pool, buffer);
	return false;
}

static int
post_requests(const struct value *args, enum rdmadev_wr_opcode opcode, uint32_t usual_size)
{
	struct qp *qp = args[P_QP].object;
	const char *text = args[P_TEXT].text;
	uint32_t size = text != NULL ? strlen(text) : number_or(&args[P_SIZE], usual_size);
	uint32_t count = args[P_COUNT].number;
	bool needs_buffer = text != NULL || fetches(opcode);
	struct rdmadev_send_wr wr;

	if (text != NULL && args[P_SIZE].given)
		return refuse("give a text or a size, not both");
	if (qp_check_working(qp))
		return -1;
	if (!qp->connected)
		return refuse("QP %u is not connected; see 'help links'", qp->id);
	if (qp_check_request(qp, opcode, size) ||
	    check_room(qp, count, qp->txd - (qp->posted - qp->ended), "room") ||
	    (needs_buffer && check_room(qp, count, qp->pool->free_count, "buffers")))
		return -1;
	wr = request_from(qp, opcode, size, args);
	for (uint32_t i = 0; i < count; i++)
		if (!(needs_buffer ? post_with_buffer(qp, &wr, text)
				   : traffic_post_one(qp, &wr, NO_BUFFER)))
			return refuse("QP %u took %u of %u requests: %s", qp->id, i, count,
				      rte_strerror(rte_errno));
	return 0;
}

static int
command_post_send(const struct value *args)
{
	return post_requests(args, args[P_IMM].given ? RDMADEV_WR_SEND_IMM : RDMADEV_WR_SEND,
			     settings.size);
}

static int
command_post_write(const struct value *args)
{
	return post_requests(args, args[P_IMM].given ? RDMADEV_WR_WRITE_IMM : RDMADEV_WR_WRITE,
			     settings.size);
}

static int
command_post_read(const struct value *args)
{
	return post_requests(args, RDMADEV_WR_READ, settings.size);
}

static int
command_post_fetch_add(const struct value *args)
{
	return post_requests(args, RDMADEV_WR_FETCH_ADD, sizeof(uint64_t));
}

static int
command_post_compare_swap(const struct value *args)
{
	return post_requests(args, RDMADEV_WR_COMPARE_SWAP, sizeof(uint64_t));
}

static int
command_post_recv(const struct value *args)
{
	const struct qp *qp = args[P_QP].object;
	struct pool *pool = qp->pool;
	uint32_t count = args[P_COUNT].number, size = number_or(&args[P_SIZE], pool->size), posted;

	if (qp_check_working(qp) || check_size(qp, size) ||
	    check_room(qp, count, pool->depth - pool->posted, "room") ||
	    check_room(qp, count, pool->free_count, "buffers"))
		return -1;
	posted = pool_post(pool, count, size);
	if (posted < count)
		return refuse("QP %u took %u of %u receives: %s", qp->id, posted, count,
			      rte_strerror(rte_errno));
	return 0;
}

/* As text if it is that, so that a peer's bytes cannot steer the terminal. */
static void
print_payload(const uint8_t *bytes, uint32_t length)
{
	uint32_t printable = 0, shown;

	while (printable < length && isprint(bytes[printable]))
		printable++;
	shown = RTE_MIN(length, (uint32_t)(printable == length ? TEXT_SHOWN : BYTES_SHOWN));
	if (length > 0 && printable == length) {
		printf(", \"%.*s\"", (int)shown, bytes);
	} else {
		for (uint32_t i = 0; i < shown; i++)
			printf(i == 0 ? ", data %02x" : " %02x", bytes[i]);
	}
	if (shown < length)
		printf(" ...");
}

static void
print_receive(const struct qp *qp, const struct rdmadev_wc *wc)
{
	const struct pool *pool = qp->pool;

	if (wc->flags & RDMADEV_WC_WITH_IMM)
		printf(", imm %#x", wc->imm);
	if (qp->plan.type == RDMADEV_QP_UD)
		printf(", from QP number %#x", wc->src_qp);
	if (wc->opcode == RDMADEV_WC_RECV)
		print_payload(pool_buffer(pool, wc->wr_id) + pool->header,
			      wc->byte_len - pool->header);
}

static void
print_answer(const struct qp *qp, const struct rdmadev_wc *wc)
{
	uint32_t buffer = qp->requests[wc->wr_id & qp->request_mask].buffer;
	const uint8_t *answer;
	uint64_t found;

	if (buffer == NO_BUFFER)
		return;
	answer = pool_buffer(qp->pool, buffer);
	if (wc->opcode == RDMADEV_WC_READ) {
		print_payload(answer, wc->byte_len);
	} else if (wc->opcode == RDMADEV_WC_FETCH_ADD || wc->opcode == RDMADEV_WC_COMPARE_SWAP) {
		memcpy(&found, answer, sizeof(found));
		printf(", found %" PRIu64, found);
	}
}

static void
print_completion(const struct qp *qp, const struct rdmadev_wc *wc, uint64_t ticks)
{
	printf("QP %u: %s, id %" PRIu64 ": %s, %u bytes", qp->id,
	       rdmadev_wc_opcode_name(wc->opcode), wc->wr_id, rdmadev_wc_status_name(wc->status),
	       wc->byte_len);
	if (ticks != 0)
		printf(", at %" PRIu64 " ns", rdmadev_cq_ticks_to_ns(qp->plan.cq->cq, ticks));
	if (wc->status != RDMADEV_WC_SUCCESS)
		printf(", vendor code %#x", wc->vendor_err);
	else if (wc->opcode & RDMADEV_WC_RECV)
		print_receive(qp, wc);
	else
		print_answer(qp, wc);
	putchar('\n');
}

unsigned int
cq_take(struct cq *cq, uint16_t most,
	bool (*wanted)(const struct qp *qp, const struct rdmadev_wc *wc))
{
	struct rdmadev_wc wc[MAX_BURST];
	uint64_t ticks[MAX_BURST];
	uint16_t n = rdmadev_cq_poll_burst_stamped(cq->cq, wc, ticks, most);

	for (uint16_t i = 0; wanted != NULL && i < n; i++) {
		const struct qp *qp = rdmadev_cq_qp_context(cq->cq, &wc[i]);

		if (wanted(qp, &wc[i]))
			print_completion(qp, &wc[i], ticks[i]);
	}
	traffic_complete(NULL, cq->cq, wc, n);
	return n;
}

static bool
always(const struct qp *qp __rte_unused, const struct rdmadev_wc *wc __rte_unused)
{
	return true;
}

static int
command_poll(const struct value *args)
{
	struct cq *cq = args[P_CQ].object;
	uint32_t wanted = number_or(&args[P_COUNT], UINT32_MAX), taken = 0, n;
	double timeout = timeout_of(args), deadline = now() + timeout;

	if (lcores_serve(cq))
		return refuse("lcore %u is polling CQ %u; try 'stop' or 'set cq %u lcore none'",
			      cq->lcore->id, cq->id, cq->id);
	while (taken < wanted && !app_interrupted()) {
		taken += n = cq_take(cq, RTE_MIN(wanted - taken, (uint32_t)MAX_BURST), always);
		if (n > 0)
			continue;
		if (!args[P_COUNT].given)
			break;
		if (now() > deadline)
			return refuse("timed out: CQ %u gave %u of %u completions in %g s", cq->id,
				      taken, wanted, timeout);
		serve(-1, true);
	}
	printf("%u completion%s\n", taken, taken == 1 ? "" : "s");
	return 0;
}

#define COMMON "[count] [unsignaled]"
#define REMOTE "[offset] [rkey] " COMMON

const struct command manual_commands[] = {
	{"post recv <qp> [size] [count]", "post receives, by default of a whole buffer",
	 command_post_recv, PAUSES},
	{"post send <qp> [size] [text] [imm] [solicited] " COMMON, "post sends", command_post_send,
	 PAUSES},
	{"post write <qp> [size] [text] [imm] " REMOTE, "write to the peer's window",
	 command_post_write, PAUSES},
	{"post read <qp> [size] " REMOTE, "read from it", command_post_read, PAUSES},
	{"post fetch_add <qp> <value> " REMOTE, "add to a 64-bit number there",
	 command_post_fetch_add, PAUSES},
	{"post compare_swap <qp> <expected> <value> " REMOTE, "replace one, if it is as expected",
	 command_post_compare_swap, PAUSES},
	{"poll <cq> [count] [timeout]", "print the completions that wait, or wait for a count",
	 .run = command_poll},
	{0},
};

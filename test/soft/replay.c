/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Against traffic that Linux sent. Two of our adapters are asked to do what its two were. Each
 * frame of ours must equal the recorded one, which is then delivered in its place.
 */
#include <glob.h>

#include "soft/site.h"

#define MOST_FRAMES 32
#define IMMEDIATE 0x11223344
#define WORD UINT64_C(0x0102030405060708)

struct recording {
	unsigned int count;
	struct recorded {
		uint8_t bytes[RTE_ETHER_MAX_LEN];
		uint32_t length;
		bool from_requester, played;
		struct rdv_soft_packet packet;
		struct rdv_soft_span span;
	} frames[MOST_FRAMES];
};

enum twist {
	PLAIN,
	LATE_RECEIVE,
	BAD_KEY,
	LOSS,
};

struct scenario {
	const char *name;
	enum rdmadev_qp_type type;
	enum twist twist;
	unsigned int count;
	struct {
		uint8_t opcode;
		uint32_t length;
	} requests[4];
};

#define SEND RDMADEV_WR_SEND
#define SEND_IMM RDMADEV_WR_SEND_IMM
#define WRITE RDMADEV_WR_WRITE
#define WRITE_IMM RDMADEV_WR_WRITE_IMM
#define READ RDMADEV_WR_READ
#define RC RDMADEV_QP_RC

static const struct scenario scenarios[] = {
	{"rc-send-single", RC, PLAIN, 3, {{SEND, 64}, {SEND, 61}, {SEND, 0}}},
	{"rc-send-multi", RC, PLAIN, 1, {{SEND, 3500}}},
	{"rc-send-imm", RC, PLAIN, 2, {{SEND_IMM, 64}, {SEND_IMM, 2500}}},
	{"rc-write",
	 RC,
	 PLAIN,
	 4,
	 {{WRITE, 64}, {WRITE, 3500}, {WRITE_IMM, 64}, {WRITE_IMM, 2500}}},
	{"rc-read", RC, PLAIN, 2, {{READ, 64}, {READ, 3500}}},
	{"rc-atomic", RC, PLAIN, 2, {{RDMADEV_WR_FETCH_ADD, 8}, {RDMADEV_WR_COMPARE_SWAP, 8}}},
	{"rc-psn-wrap", RC, PLAIN, 1, {{SEND, 3500}}},
	{"ud-send", RDMADEV_QP_UD, PLAIN, 2, {{SEND, 64}, {SEND_IMM, 1024}}},
	{"uc-send-write",
	 RDMADEV_QP_UC,
	 PLAIN,
	 4,
	 {{SEND, 64}, {SEND, 2500}, {WRITE, 64}, {WRITE_IMM, 2500}}},
	{"rc-nak-rnr", RC, LATE_RECEIVE, 1, {{SEND, 64}}},
	{"rc-nak-access", RC, BAD_KEY, 1, {{WRITE, 64}}},
	{"rc-nak-seq", RC, LOSS, 1, {{SEND, 4500}}},
	{"ipv6-rc", RC, PLAIN, 3, {{SEND, 61}, {WRITE, 2500}, {READ, 2500}}},
};

static struct recording recording;
static const struct scenario *playing;

static void
load(const char *path)
{
	const long file_header_bytes = 24;
	FILE *file = fopen(path, "r");
	struct {
		uint32_t seconds, microseconds, length, original_length;
	} header;

	assert_non_null(file);
	memset(&recording, 0, sizeof(recording));
	fseek(file, file_header_bytes, SEEK_SET);
	while (fread(&header, sizeof(header), 1, file) == 1) {
		struct recorded *frame = &recording.frames[recording.count++];

		assert_in_range(recording.count, 1, MOST_FRAMES);
		assert_in_range(header.length, 1, sizeof(frame->bytes));
		frame->length = (uint32_t)fread(frame->bytes, 1, header.length, file);
		assert_int_equal(
			rdv_soft_parse(frame->bytes, frame->length, &frame->packet, &frame->span),
			RDV_SOFT_ROCE);
		frame->from_requester = rdv_soft_source_gid(frame->packet.ip).bytes[15] == 1;
	}
	fclose(file);
}

static void
every_recorded_icrc_verifies_and_none_with_a_bit_flipped(void **state __rte_unused)
{
	unsigned int frames = 0;
	glob_t files;

	assert_int_equal(glob(CAPTURES "/*.pcap", 0, NULL, &files), 0);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		load(files.gl_pathv[i]);
		for (unsigned int j = 0; j < recording.count; j++, frames++) {
			const struct rdv_soft_span *span = &recording.frames[j].span;

			assert_int_equal(rdv_soft_verify(span, 1), 0);
			span->ip[span->length - ROCE_ICRC_BYTES - 1] ^= 1;
			assert_int_equal(rdv_soft_verify(span, 1), 1);
		}
	}
	globfree(&files);
	assert_int_equal(frames, 142);
}

/* From the BTH to the ICRC, but for what the protocol leaves to the sender. */
static size_t
essence(const struct rdv_soft_packet *packet, uint8_t *bytes)
{
	size_t length = (size_t)(packet->payload - (const uint8_t *)packet->bth) + packet->length;
	struct roce_bth *bth = memcpy(bytes, packet->bth, length);

	bth->flags &= ~ROCE_BTH_MIGRATED;
	bth->ack_request = 0;
	if (playing->type == RDMADEV_QP_UD)
		bth->psn = 0;
	return length;
}

static struct recorded *
next_from(bool requester)
{
	for (unsigned int i = 0; i < recording.count; i++)
		if (recording.frames[i].from_requester == requester && !recording.frames[i].played)
			return &recording.frames[i];
	return NULL;
}

static bool
has_syndrome(const struct rdv_soft_packet *packet, uint8_t syndrome)
{
	const struct roce_aeth *aeth = rdv_soft_extension(packet);

	return packet->bth->opcode == ROCE_ACKNOWLEDGE && aeth->syndrome == syndrome;
}

static bool
swap_for_linuxs(bool from_a, struct rte_mbuf *frame __rte_unused, struct rdv_soft_packet *packet)
{
	struct recorded *theirs = next_from(from_a);
	uint8_t ours_bytes[RTE_ETHER_MAX_LEN], their_bytes[RTE_ETHER_MAX_LEN];
	size_t length = essence(packet, ours_bytes);

	assert_non_null(theirs);
	/* We send an ACK before a sequence NAK, and Linux does not. */
	if (has_syndrome(packet, ROCE_ACK) && has_syndrome(&theirs->packet, ROCE_NAK_SEQUENCE))
		return false;
	theirs->played = true;
	assert_int_equal(length, essence(&theirs->packet, their_bytes));
	assert_memory_equal(ours_bytes, their_bytes, length);
	if (playing->twist != LOSS || theirs != &recording.frames[2])
		cable_inject(from_a ? &cable.b : &cable.a,
			     cable_frame(theirs->bytes, theirs->length));
	if (playing->twist == LATE_RECEIVE && theirs == &recording.frames[3])
		site_post_recv(&cable.b, 0, 8192);
	return false;
}

static void
as_linux_was_told(struct rdmadev_qp_params *params)
{
	params->send_psn = params->recv_psn = recording.frames[0].packet.psn;
	params->rnr_timer = 28;
	params->ack_timeout = 0;
}

/* The QP numbers, the key and the address are Linux's. Returns the address. */
static uint64_t
take_linuxs_numbers(void)
{
	const struct recorded *response = next_from(false);
	const struct rdv_soft_packet *first = &recording.frames[0].packet;
	struct rdmadev_qp_attr attr = {.type = playing->type};

	if (playing->type == RDMADEV_QP_UD)
		attr.qp_num = rte_be_to_cpu_32(
			((const struct roce_deth *)rdv_soft_extension(first))->source_qp);
	else if (response != NULL)
		attr.qp_num = rdv_soft_dest_qp(&response->packet);
	cable.a.qp = site_make_qp(&cable.a, attr);
	attr.qp_num = rdv_soft_dest_qp(first);
	cable.b.qp = site_make_qp(&cable.b, attr);
	for (unsigned int i = 0; i < recording.count; i++) {
		const struct rdv_soft_packet *packet = &recording.frames[i].packet;
		const struct roce_reth *reth = rdv_soft_extension(packet);

		if (!recording.frames[i].from_requester || (packet->traits & ROCE_IS_SEND) != 0)
			continue;
		cable.b.rkey = rte_be_to_cpu_32(reth->rkey);
		assert_done(rdmadev_soft_mr_set_rkey(cable.b.mr,
						     cable.b.rkey ^ (playing->twist == BAD_KEY),
						     rte_be_to_cpu_64(reth->address)));
		return rte_be_to_cpu_64(reth->address);
	}
	return 0;
}

static void
play_request(uint8_t opcode, uint32_t length, uint64_t remote_addr)
{
	struct rdmadev_send_wr wr = site_request(&cable.a, &cable.b, opcode, length);
	bool receives = opcode == SEND || opcode == SEND_IMM || opcode == WRITE_IMM;
	bool atomic = opcode == RDMADEV_WR_FETCH_ADD || opcode == RDMADEV_WR_COMPARE_SWAP;
	uint32_t skip = playing->type == RDMADEV_QP_UD ? RDMADEV_GRH_BYTES : 0;
	uint8_t *source = opcode == READ ? cable.b.memory : cable.a.memory;
	uint8_t *sink = opcode == READ ? cable.a.memory : cable.b.memory;

	site_fill(source, 8192);
	memset(sink, 0xff, 8192);
	wr.imm = IMMEDIATE;
	if (playing->type != RDMADEV_QP_UD)
		wr.remote_addr = remote_addr;
	if (atomic) {
		*(uint64_t *)sink = WORD;
		wr.compare_add = opcode == RDMADEV_WR_FETCH_ADD ? 5 : WORD;
		wr.swap = 42;
	}
	if (receives && playing->twist != LATE_RECEIVE)
		site_post_recv(&cable.b, 0, 8192);
	site_post(&cable.a, wr);
	assert_int_equal(cable_await(&cable.a).status, playing->twist == BAD_KEY
							       ? RDMADEV_WC_REM_ACCESS_ERR
							       : RDMADEV_WC_SUCCESS);
	cable_settle();
	if (receives) {
		struct rdmadev_wc wc = cable_await(&cable.b);

		assert_int_equal(wc.status, RDMADEV_WC_SUCCESS);
		assert_int_equal(wc.byte_len, skip + length);
		assert_true(opcode == SEND || wc.imm == IMMEDIATE);
	}
	if (atomic) {
		assert_int_equal(*(uint64_t *)source, WORD);
		assert_int_equal(*(uint64_t *)sink, opcode == RDMADEV_WR_FETCH_ADD ? WORD + 5 : 42);
	} else if (playing->twist == BAD_KEY) {
		assert_int_equal(sink[0], 0xff);
	} else {
		assert_memory_equal(sink + skip, source, length);
	}
}

static void
play(void **state)
{
	char path[PATH_MAX];
	uint64_t remote_addr;

	playing = *state;
	snprintf(path, sizeof(path), CAPTURES "/%s.pcap", playing->name);
	load(path);
	if (strstr(playing->name, "ipv6") == NULL)
		cable_open(CABLE_A, CABLE_B);
	else
		cable_open("ip6=2001:db8::1", "ip6=2001:db8::2");
	remote_addr = take_linuxs_numbers();
	cable_join(playing->type, as_linux_was_told);
	cable.filter = swap_for_linuxs;
	for (unsigned int i = 0; i < playing->count; i++)
		play_request(playing->requests[i].opcode, playing->requests[i].length, remote_addr);
	assert_null(next_from(true));
	assert_null(next_from(false));
}

int
main(void)
{
	struct CMUnitTest tests[1 + RTE_DIM(scenarios)] = {
		cmocka_unit_test(every_recorded_icrc_verifies_and_none_with_a_bit_flipped),
	};

	for (unsigned int i = 0; i < RTE_DIM(scenarios); i++)
		tests[1 + i] = (struct CMUnitTest){scenarios[i].name, play, NULL, cable_close,
						   (void *)(uintptr_t)&scenarios[i]};
	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

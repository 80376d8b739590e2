/* SPDX-License-Identifier: BSD-3-Clause */
/* An adapter on one lcore writes CQEs while another reads them. */
#include "common/crew.h"
#include "puppet.h"

#define SLOTS 256u
#define TOTAL 20000u
#define BURST 17

/* The producer is the adapter too, and nothing but the library orders it with the consumer. */
struct race {
	struct puppet puppet;
	struct rdmadev_qp *qp;
	uint32_t written, read;
};

static bool
post_and_complete(void *arg)
{
	struct race *race = arg;
	struct rdmadev_record record = {.wr_id = race->written, .length = UINT32_MAX};
	struct rdv_report report = success_of(race->qp, false, (uint16_t)race->written);

	if (race->written == TOTAL || rdmadev_qp_record_recvs(race->qp, &record, 1) == 0)
		return false;
	report.flags = RDMADEV_WC_WITH_IMM;
	report.byte_len = race->written;
	report.imm = ~race->written++;
	/* Not through the puppet, whose look at the consumer's index would order the two. */
	race->puppet.format->write(race->puppet.cq,
				   rdv_ring_cqe(race->puppet.ring, race->puppet.place.slot),
				   race->puppet.place.odd_lap, &report);
	race->puppet.place = rdv_ring_step(race->puppet.ring, race->puppet.place, 1);
	return true;
}

static bool
read_and_check(void *arg)
{
	struct race *race = arg;
	struct rdmadev_wc wc[BURST];
	uint16_t count = rdmadev_cq_poll_burst(race->puppet.cq, wc, 1 + race->read % BURST);

	for (uint16_t i = 0; i < count; i++, race->read++)
		crew_check(wc[i].wr_id == race->read && wc[i].status == RDMADEV_WC_SUCCESS &&
			   wc[i].byte_len == race->read && wc[i].imm == ~race->read);
	if (race->read == TOTAL)
		crew_finish();
	return count != 0;
}

static void
an_entry_is_never_mixed_or_overwritten(const struct subject *subject)
{
	struct rdmadev_qp_geometry geometry = puppet_geometry(77, SLOTS, 0);
	struct race race = {0};
	struct crew_job jobs[] = {{post_and_complete, &race}, {read_and_check, &race}};
	struct rdmadev_qp_attr attr = {.recv_depth = SLOTS - 1};

	puppet_start(&race.puppet, subject, SLOTS, 0, 0);
	attr.recv_cq = race.puppet.cq;
	assert_done(rdmadev_qp_attach(&geometry, &attr, &race.qp));
	assert_int_equal(puppet_info(&race.puppet).reserved, puppet_info(&race.puppet).size);
	crew_run(jobs, RTE_DIM(jobs), 20);
	assert_done(rdmadev_qp_destroy(race.qp));
	puppet_stop(&race.puppet);
}

/* The same without luck: all of a CQE but its last byte, which holds the ownership. */
static void
an_entry_is_not_seen_before_its_ownership(const struct subject *subject)
{
	alignas(64) uint8_t whole[64];
	struct rdmadev_wc wc[BURST];
	struct puppet puppet;
	struct rdmadev_qp *qp;

	puppet_start(&puppet, subject, 8, 0, 0);
	qp = puppet_qp(&puppet, 77, 2, NULL);
	for (uint16_t i = 0; i < 40; i++) {
		struct rdv_report report = success_of(qp, false, i);
		size_t last = puppet.format->cqe_size - 1;
		uint8_t *cqe;

		record_request(qp, false, i);
		report.byte_len = i;
		puppet.format->write(puppet.cq, whole, puppet.place.odd_lap, &report);
		cqe = memcpy(puppet_claim(&puppet), whole, last);
		assert_int_equal(rdmadev_cq_poll_burst(puppet.cq, wc, 1 + i % 3), 0);
		cqe[last] = whole[last];
		assert_int_equal(rdmadev_cq_poll_burst(puppet.cq, wc, 1 + i % 3), 1);
		assert_int_equal(wc[0].byte_len, i);
	}
	drop_qp(qp);
	puppet_stop(&puppet);
}

int
main(void)
{
	static const struct subject_test tests[] = {
		ON_EVERY_PATH(an_entry_is_never_mixed_or_overwritten),
		ON_EVERY_PATH(an_entry_is_not_seen_before_its_ownership),
	};

	return run_on_subjects(tests, RTE_DIM(tests));
}

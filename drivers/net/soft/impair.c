/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded loss, duplication, reordering and corruption. */
#include "net/soft/link.h"

#define FURTHEST_FALL 4u /* Frames that may overtake one. */

static uint64_t
chance_of(double percent)
{
	return (uint64_t)(percent / 100 * (double)(UINT64_C(1) << 32));
}

int
rdmadev_soft_impair(struct rdmadev *dev, const struct rdmadev_soft_impairments *wanted)
{
	struct rdv_soft_device *device = rdv_soft_device_of(dev);

	if (device == NULL)
		return -ENOTSUP;
	if (wanted == NULL)
		return rdv_fail(EINVAL, "no impairments were given");

	const double percents[] = {wanted->loss, wanted->duplicate, wanted->reorder,
				   wanted->corrupt};

	for (unsigned int i = 0; i < RTE_DIM(percents); i++)
		if (!(percents[i] >= 0 && percents[i] <= 100))
			return rdv_fail(EINVAL, "an impairment is %g; it must be from 0 to 100",
					percents[i]);
	for (unsigned int i = 0; i < device->engine_count; i++) {
		struct rdv_soft_engine *engine = device->engines[i];
		struct rdv_soft_chances *chances = &engine->chances;

		rdv_soft_lock(engine);
		*chances = (struct rdv_soft_chances){
			.loss = chance_of(wanted->loss),
			.duplicate = chance_of(wanted->duplicate),
			.reorder = chance_of(wanted->reorder),
			.corrupt = chance_of(wanted->corrupt),
			.state = wanted->seed * RDV_SOFT_MAX_ENGINES + i,
		};
		engine->impaired = (chances->loss | chances->duplicate | chances->reorder |
				    chances->corrupt) != 0;
		rdv_soft_unlock(engine);
	}
	return 0;
}

/* Not rte_rand(), whose one seed is the application's. The top half of Knuth's MMIX generator. */
static uint32_t
draw(struct rdv_soft_chances *chances)
{
	chances->state = chances->state * 6364136223846793005u + 1442695040888963407u;
	return (uint32_t)(chances->state >> 32);
}

static bool
happens(struct rdv_soft_engine *engine, uint64_t chance, enum rdv_soft_counter counter)
{
	if (chance == 0 || draw(&engine->chances) >= chance)
		return false;
	rdv_soft_count(engine, counter);
	return true;
}

static void
flip_a_bit(struct rdv_soft_chances *chances, struct rte_mbuf *frame)
{
	uint32_t bit = draw(chances) % (frame->data_len * CHAR_BIT);

	rte_pktmbuf_mtod(frame, uint8_t *)[bit / CHAR_BIT] ^= 1u << bit % CHAR_BIT;
}

static void
reorder(struct rdv_soft_engine *engine, struct rte_mbuf **frames, unsigned int n)
{
	for (unsigned int i = 0; i + 1 < n; i++) {
		struct rte_mbuf *late = frames[i];
		unsigned int fall;

		if (!happens(engine, engine->chances.reorder, RDV_SOFT_INJECTED_REORDERS))
			continue;
		fall = 1 + draw(&engine->chances) % RTE_MIN(FURTHEST_FALL, n - 1 - i);
		memmove(&frames[i], &frames[i + 1], fall * sizeof(struct rte_mbuf *));
		i += fall;
		frames[i] = late;
	}
}

unsigned int
rdv_soft_impair(struct rdv_soft_engine *engine, struct rte_mbuf **frames, unsigned int n,
		unsigned int room)
{
	struct rdv_soft_chances *chances = &engine->chances;
	struct rte_mbuf *given[RDV_SOFT_BURST];
	unsigned int count = 0;

	memcpy(given, frames, n * sizeof(struct rte_mbuf *));
	for (unsigned int i = 0; i < n; i++) {
		struct rte_mbuf *frame = given[i];

		if (happens(engine, chances->loss, RDV_SOFT_INJECTED_LOSSES)) {
			rdv_soft_frames_free(engine, &frame, 1);
			continue;
		}
		if (count + (n - i) < room &&
		    happens(engine, chances->duplicate, RDV_SOFT_INJECTED_DUPLICATES)) {
			frames[count] = rdv_soft_frame_copy(engine, frame);
			count += frames[count] != NULL;
		}
		if (frame->data_len != 0 &&
		    happens(engine, chances->corrupt, RDV_SOFT_INJECTED_CORRUPTIONS))
			flip_a_bit(chances, frame);
		frames[count++] = frame;
	}
	if (chances->reorder != 0)
		reorder(engine, frames, count);
	return count;
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* Compiles a format's layout into the tables that the kernels run on. */
#include <string.h>

#include "queue/record.h"

#define LANE_BYTES 16
#define SHUFFLE_ZERO 0x80

static void
place_field(struct rdv_tables *tables, const struct rdv_layout *layout, size_t at,
	    struct rdv_field field)
{
	uint32_t mask = field.mask != 0 ? field.mask : UINT32_MAX;

	for (unsigned int i = 0; i < field.bytes; i++) {
		unsigned int from = layout->big_endian ? field.offset - i : field.offset + i;

		tables->source[at + i] = (uint8_t)from;
		tables->rows[RDV_CLASS_RECV].keep[at + i] = (uint8_t)(mask >> 8 * i);
		tables->shuffles[from / LANE_BYTES][at + i] = from % LANE_BYTES;
	}
}

static void
place_fields(struct rdv_tables *tables, const struct rdv_layout *layout)
{
	const size_t sl_at = offsetof(struct rdmadev_wc, sl);
	const size_t flags_at = offsetof(struct rdmadev_wc, flags);

	place_field(tables, layout, offsetof(union rdv_cqe, key) + 1, layout->number);
	place_field(tables, layout, offsetof(union rdv_cqe, counter), layout->counter_low);
	place_field(tables, layout, offsetof(union rdv_cqe, counter) + 2, layout->counter_high);
	place_field(tables, layout, sl_at, layout->sl);
	place_field(tables, layout, flags_at, layout->grh);
	place_field(tables, layout, offsetof(struct rdmadev_wc, byte_len), layout->byte_len);
	place_field(tables, layout, offsetof(struct rdmadev_wc, qp_num), layout->qp_num);
	place_field(tables, layout, offsetof(struct rdmadev_wc, imm), layout->imm);
	place_field(tables, layout, offsetof(union rdv_cqe, source), layout->src_qp);
	place_field(tables, layout, offsetof(union rdv_cqe, source) + 3, layout->path_bits);
	place_field(tables, layout, offsetof(struct rdmadev_wc, slid), layout->slid);
	place_field(tables, layout, offsetof(struct rdmadev_wc, pkey_index), layout->pkey_index);

	tables->ceiling[flags_at] = RDMADEV_WC_GRH;
	if (layout->sl.bytes != 0 && (layout->sl.mask & 1) == 0) {
		tables->sl_shift = rte_bsf32(layout->sl.mask);
		tables->shifted[sl_at] =
			tables->rows[RDV_CLASS_RECV].keep[sl_at] >> tables->sl_shift;
		tables->rows[RDV_CLASS_RECV].keep[sl_at] = 0;
	}
}

/* Right only for a format whose reader has `few_words`; no other reads the result. */
static void
choose_words(struct rdv_tables *tables, uint32_t cqe_size)
{
	const uint32_t per_half = LANE_BYTES / sizeof(uint32_t);
	const int start = (int)cqe_size - (int)sizeof(union rdv_cqe);
	uint32_t used[2] = {0, 0};

	for (size_t i = 0; i < sizeof(union rdv_cqe); i++) {
		uint32_t half = i / LANE_BYTES, *words = &tables->words[half * per_half], at = 0;
		uint32_t word = (uint32_t)(tables->source[i] - start) / sizeof(uint32_t);

		tables->word_shuffle[i] = SHUFFLE_ZERO;
		if (tables->rows[RDV_CLASS_RECV].keep[i] == 0 || tables->source[i] < start)
			continue;
		while (at < used[half] && words[at] != word)
			at++;
		if (at == per_half)
			return;
		used[half] = RTE_MAX(used[half], at + 1);
		words[at] = word;
		tables->word_shuffle[i] =
			(uint8_t)(at * sizeof(uint32_t) + tables->source[i] % sizeof(uint32_t));
	}
}

/* The scalar record maker says what each class adds, and what a send keeps. */
static void
fill_rows(struct rdv_tables *tables)
{
	const struct rdv_class_row recv = tables->rows[RDV_CLASS_RECV];
	union rdv_cqe record;

	for (enum rdv_class class = RDV_CLASS_SENT; class < RDV_CLASSES; class ++) {
		tables->rows[class] = recv;
		rdv_cqe_make(&record, class, (struct rdv_fields){0});
		memcpy(tables->rows[class].constants, &record, sizeof(record));
	}
	rdv_cqe_make_send(&record, (struct rdv_fields){.number = UINT32_MAX,
						       .counter = UINT32_MAX,
						       .qp_num = UINT32_MAX});
	for (size_t i = 0; i < sizeof(record); i++)
		tables->rows[RDV_CLASS_SENT].keep[i] &= ((const uint8_t *)&record)[i];
}

void
rdv_tables_compile(struct rdmadev_cq *cq)
{
	struct rdv_tables *tables = &cq->tables;
	struct rdv_layout layout = {0};
	/* Two CQEs that fit one register lie side by side in it. */
	uint8_t second = cq->format->cqe_size % sizeof(tables->source);

	memset(tables->ceiling, UINT8_MAX, sizeof(tables->ceiling));
	memset(tables->shuffles, SHUFFLE_ZERO, sizeof(tables->shuffles));
	cq->format->layout(cq, &layout);
	place_fields(tables, &layout);
	for (size_t i = 0; i < sizeof(union rdv_cqe); i++)
		tables->source[sizeof(union rdv_cqe) + i] = tables->source[i] + second;

	choose_words(tables, cq->format->cqe_size);
	fill_rows(tables);
	rdv_tables_classify(cq);
}

void
rdv_tables_classify(struct rdmadev_cq *cq)
{
	for (unsigned int lap = 0; lap < 2; lap++) {
		for (unsigned int control = 0; control <= UINT8_MAX; control++) {
			enum rdv_class class = cq->format->classify(cq, (uint8_t)control, lap != 0);

			if (class >= RDV_CLASS_RECV && cq->needs_lookup != 0)
				class = RDV_CLASS_UNUSUAL;
			cq->tables.classes[lap][control] = RDV_ROW(class);
		}
	}
}

/* SPDX-License-Identifier: BSD-3-Clause */
/* The parts of rdmadev-perf on which its verdicts and figures rest. */
#include <limits.h>
#include <stdlib.h>

#include "common/harness.h"
#include "test-perf/perf.h"

static void
any_damage_to_a_payload_shows(void **state __rte_unused)
{
	uint8_t payload[41];

	for (size_t length = 1; length <= sizeof(payload); length++) {
		payload_fill(payload, length, 7);
		assert_true(payload_matches(payload, length, 7));
		assert_false(payload_matches(payload, length, 8));
		assert_false(payload_matches(payload, length, 7 + 512));
		for (size_t bit = 0; bit < length * CHAR_BIT; bit++) {
			payload[bit / CHAR_BIT] ^= 1 << bit % CHAR_BIT;
			assert_false(payload_matches(payload, length, 7));
			payload[bit / CHAR_BIT] ^= 1 << bit % CHAR_BIT;
		}
	}
}

static int
ascending(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

static void
percentiles_agree_with_sorting(void **state __rte_unused)
{
	enum {
		COUNT = 10000
	};
	static struct histogram halves[2], whole;
	static uint64_t samples[COUNT];
	uint64_t random = harness_seed();

	assert_int_equal(histogram_percentile(&whole, 50), 0);
	for (size_t i = 0; i < COUNT; i++) {
		samples[i] = harness_random(&random) >> (20 + harness_below(&random, 44));
		histogram_add(&halves[i % 2], samples[i]);
	}
	histogram_merge(&whole, &halves[0]);
	histogram_merge(&whole, &halves[1]);
	qsort(samples, COUNT, sizeof(*samples), ascending);
	assert_true(whole.least == samples[0] && whole.most == samples[COUNT - 1]);
	for (size_t i = 0; i < COUNT; i++)
		assert_in_range(histogram_percentile(&whole, (double)(i + 1) / 100),
				samples[i] - samples[i] / 250, samples[i] + samples[i] / 250);
}

static void
text_stays_text_in_csv_and_json(void **state __rte_unused)
{
	char text[128] = "";
	FILE *out = fmemopen(text, sizeof(text), "w");

	app_print_csv_field(out, "plain");
	app_print_csv_field(out, "a,\"b\"");
	app_print_csv_field(out, "=1");
	app_print_json_string(out, "\"\\\n");
	fclose(out);
	assert_string_equal(text, "plain\"a,\"\"b\"\"\"\"'=1\"\"\\\"\\\\\\u000a\"");
}

int
main(void)
{
	const struct CMUnitTest cases[] = {
		cmocka_unit_test(any_damage_to_a_payload_shows),
		cmocka_unit_test(percentiles_agree_with_sorting),
		cmocka_unit_test(text_stays_text_in_csv_and_json),
	};

	cmocka_set_message_output(CM_OUTPUT_TAP);
	return cmocka_run_group_tests(cases, NULL, NULL);
}

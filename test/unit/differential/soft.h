/* SPDX-License-Identifier: BSD-3-Clause */
/* The tests of the software adapter's CQEs. Their state is a struct twin_config. */
#ifndef TEST_DIFFERENTIAL_SOFT_H
#define TEST_DIFFERENTIAL_SOFT_H

#include "twin.h"

void the_library_reads_the_soft_adapters_successes(void **state);
void the_library_reads_the_soft_adapters_errors(void **state);
void the_library_reads_the_soft_adapters_payloads_and_runs(void **state);

#endif

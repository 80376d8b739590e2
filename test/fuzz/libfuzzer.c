/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs one target under libFuzzer: fuzzer TARGET [-OPTION=VALUE...] CORPUS. The corpus is a folder,
 * which first gets the target's seeds, or one file to run again.
 */
#include <err.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static const struct fuzz_target *target;
static const char *corpus;

static void
write_seed(const void *bytes, size_t length)
{
	static unsigned int seeds;
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/seed-%u", corpus, seeds++);
	file = fopen(path, "w");
	if (file == NULL || fwrite(bytes, 1, length, file) != length || fclose(file) != 0)
		err(1, "cannot write %s", path);
}

static const struct fuzz_target *
find_target(const char *name)
{
	for (size_t i = 0; fuzz_targets[i] != NULL; i++)
		if (strcmp(name, fuzz_targets[i]->name) == 0)
			return fuzz_targets[i];
	errx(2, "there is no target \"%s\"", name);
}

int
LLVMFuzzerInitialize(int *argc, char ***argv) /* NOLINT(readability-non-const-parameter) */
{
	static char max_length[32];
	struct stat status;

	if (*argc < 3)
		errx(2, "usage: fuzzer TARGET [-OPTION=VALUE...] FOLDER|FILE");
	target = find_target((*argv)[1]);
	corpus = (*argv)[*argc - 1];
	/* In the place of the name, which libFuzzer would take for a corpus. */
	snprintf(max_length, sizeof(max_length), "-max_len=%d", FUZZ_MAX_BYTES);
	(*argv)[1] = max_length;

	setenv("CMOCKA_TEST_ABORT", "1", 1);
	fuzz_init();
	cmocka_set_message_output(CM_OUTPUT_STDOUT);
	if (target->start != NULL)
		target->start();
	if (stat(corpus, &status) == 0 && S_ISDIR(status.st_mode))
		target->sow(write_seed);
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	fuzz_run(target, bytes, length);
	return 0;
}

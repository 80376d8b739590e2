/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs every test that applies, on each device and decode path. */
#include <err.h>
#include <fnmatch.h>
#include <getopt.h>

#include "bed.h"

static const char usage[] =
	"usage: conformance [OPTION]... [DEVARGS]...\n"
	"Tests each device named, or else every variant of the software adapter.\n"
	"  --only GLOB      run the tests whose topic/name matches\n"
	"  --skip GLOB      leave out those that match\n"
	"  --path NAME      use one decode path: scalar, neon, avx2 or avx512\n"
	"  --scale PERCENT  shorten or lengthen the long tests (100)\n"
	"  --patience S     seconds that any one wait may take (20)\n";

/* The first indices put the 16-, 24- and 32-bit wraps a few requests into each test. */
static const char *const soft_variants[] = {
	"soft,cqe=mlx5",
	"soft,cqe=mlx5,cqe_version=0,mini=checksum,first_ci=0xfffff3,first_index=0xfff5",
	"soft,cqe=mlx5,cqe_size=128,cqe_version=1,pad=0,mini=stride,first_ci=0xfffffff3",
	"soft,cqe=mlx5,cqe_size=128,cqe_version=0,pad=1,fragment=16,engines=2,mtu=256",
	"soft,cqe=mlx4,cqe_size=32",
	"soft,cqe=mlx4,cqe_size=64,first_ci=0xfffffff3,first_index=0xfff5",
	"soft,cqe=tavor",
	"soft,cqe=tavor,first_ci=0xfffffff3,first_index=0xfff5",
	"soft,cqe=arbel,first_ci=0xfffffff3,first_index=0xfff5",
	"soft,cqe=ocrdma,valid=phase",
	"soft,cqe=ocrdma,valid=clear,first_ci=0xfff3,first_index=0xfff5",
};

static const struct topic {
	const char *name;
	const struct test *tests;
} topics[] = {
	{"device", device_tests}, {"memory", memory_tests},	{"qp", qp_tests},
	{"post", post_tests},	  {"transfer", transfer_tests}, {"cq", cq_tests},
	{"error", error_tests},	  {"srq", srq_tests},		{"retire", retire_tests},
	{"resize", resize_tests}, {"offload", offload_tests},	{"wait", wait_tests},
	{"status", status_tests}, {"chaos", chaos_tests},	{"lcores", lcore_tests},
	{"lcores", race_tests},	  {"rig", rig_tests},
};

/* One test on one device and path. */
struct trial {
	const struct test *test;
	const char *devargs;
	enum rdmadev_path path;
	bool last; /* On its device. */
	bool passed;
	char name[256];
};

static const char *only = "*", *left_out = "";
static enum rdmadev_path only_path = RDMADEV_PATH_BEST;
static struct trial *trials;
static size_t trial_count;

static void
run_trial(void **state)
{
	struct trial *trial = *state;

	bed.devargs = trial->devargs;
	bed.path = trial->path;
	bed_set_up();
	trial->test->run();
	bed_tear_down();
	if (trial->last)
		bed_close();
	trial->passed = true;
}

static int
clean_up_trial(void **state)
{
	const struct trial *trial = *state;

	if (!trial->passed)
		bed_abandon();
	return 0;
}

static void
add_trial(const char *devargs, enum rdmadev_path path, const char *name, const struct test *test)
{
	struct trial *grown = reallocarray(trials, trial_count + 1, sizeof(*trials));
	struct trial *trial;

	if (grown == NULL)
		err(1, "cannot list the tests");
	trials = grown;
	trial = &trials[trial_count++];
	*trial = (struct trial){.test = test, .devargs = devargs, .path = path};
	snprintf(trial->name, sizeof(trial->name), "%s [%s %s]", name, devargs,
		 rdmadev_path_name(path));
}

/* `has` holds the capabilities and enum need. */
static void
plan_path(const char *devargs, enum rdmadev_path path, uint32_t has)
{
	char name[128];

	for (size_t i = 0; i < RTE_DIM(topics); i++) {
		for (const struct test *test = topics[i].tests; test != NULL && test->run != NULL;
		     test++) {
			snprintf(name, sizeof(name), "%s/%s", topics[i].name, test->name);
			if (fnmatch(only, name, FNM_EXTMATCH) != 0 ||
			    fnmatch(left_out, name, FNM_EXTMATCH) == 0)
				continue;
			if ((test->needs & ~has) == 0)
				add_trial(devargs, path, name, test);
			else if ((has & ONE_PATH) != 0)
				printf("# %s does not apply to %s\n", name, devargs);
		}
	}
}

/* A device with no ring to decode has no vector path. */
static bool
has_path(struct rdmadev *dev, enum rdmadev_path path)
{
	struct rdmadev_cq_attr attr = {.size = 1, .path = path};
	struct rdmadev_cq *cq = NULL;
	int ret = rdmadev_cq_create(dev, &attr, &cq);
	bool has = ret == 0 && cq_info(cq).path == path;

	if (ret != 0 && ret != -ENOTSUP)
		errx(1, "%s", rdmadev_last_error());
	rdmadev_cq_destroy(cq);
	return has;
}

static void
plan_device(const char *devargs)
{
	size_t first = trial_count;
	const struct rdmadev_info *info;
	struct rdmadev *dev;
	uint32_t has;

	if (rdmadev_open(devargs, &dev) != 0)
		errx(1, "%s: %s", devargs, rdmadev_last_error());
	info = rdmadev_info(dev);
	has = info->capabilities | ONE_PATH | (info->engines >= 1 ? NEEDS_ENGINE : 0) |
	      (info->engines >= 2 ? NEEDS_TWO_ENGINES : 0);
	for (int path = RDMADEV_PATH_COUNT - 1; path >= RDMADEV_PATH_SCALAR; path--) {
		if (only_path != RDMADEV_PATH_BEST && path != (int)only_path)
			continue;
		if (!has_path(dev, path)) {
			printf("# no %s path for %s on this CPU\n", rdmadev_path_name(path),
			       devargs);
			continue;
		}
		plan_path(devargs, path, has);
		has &= ~(uint32_t)ONE_PATH;
	}
	rdmadev_close(dev);
	if (trial_count > first)
		trials[trial_count - 1].last = true;
}

static unsigned int
parse_number(const char *option, const char *text)
{
	const unsigned long most = 100000;
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	if (*end != '\0' || number < 1 || number > most)
		errx(2, "--%s takes a number from 1 to %lu, not \"%s\"", option, most, text);
	return (unsigned int)number;
}

static enum rdmadev_path
parse_path(const char *text)
{
	for (int path = RDMADEV_PATH_SCALAR; path < RDMADEV_PATH_COUNT; path++)
		if (strcasecmp(text, rdmadev_path_name(path)) == 0)
			return path;
	errx(2, "there is no path \"%s\"\n%s", text, usage);
}

static void
parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{"only", required_argument, NULL, 'o'},
		{"skip", required_argument, NULL, 'x'},
		{"path", required_argument, NULL, 'p'},
		{"scale", required_argument, NULL, 's'},
		{"patience", required_argument, NULL, 't'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};

	bed.scale = 100;
	bed.patience = 20;
	for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
		switch (option) {
		case 'o':
			only = optarg;
			break;
		case 'x':
			left_out = optarg;
			break;
		case 'p':
			only_path = parse_path(optarg);
			break;
		case 's':
			bed.scale = parse_number("scale", optarg);
			break;
		case 't':
			bed.patience = parse_number("patience", optarg);
			break;
		default:
			fputs(usage, option == 'h' ? stdout : stderr);
			exit(option == 'h' ? 0 : 2);
		}
	}
}

int
main(int argc, char **argv)
{
	struct CMUnitTest *tests;
	int first_device, failures;

	parse_options(argc, argv);
	first_device = optind;
	setvbuf(stdout, NULL, _IOLBF, 0);
	harness_init(1);
	for (int i = first_device; i < argc; i++)
		plan_device(argv[i]);
	for (size_t i = 0; first_device == argc && i < RTE_DIM(soft_variants); i++)
		plan_device(soft_variants[i]);
	if (trial_count == 0)
		errx(2, "no test matches");

	tests = calloc(trial_count, sizeof(*tests));
	if (tests == NULL)
		err(1, "cannot list the tests");
	for (size_t i = 0; i < trial_count; i++)
		tests[i] = (struct CMUnitTest){trials[i].name, run_trial, NULL, clean_up_trial,
					       &trials[i]};
	failures = _cmocka_run_group_tests("conformance", tests, trial_count, NULL, NULL);
	free(tests);
	free(trials);
	return failures != 0;
}

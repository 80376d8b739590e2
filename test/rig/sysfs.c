/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapters that the rig pretends to have, and the sysfs tree in which libibverbs finds them. */
#include <err.h>
#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "internal.h"

#define MELLANOX 0x15b3
#define EMULEX 0x10df

const struct rig_model rig_models[] = {
	{"mlx5_v1", "mlx5", RIG_MLX5, MELLANOX, 0x1017, 1, .slot_size = 64, .user_index = true},
	{"mlx5_v0", "mlx5", RIG_MLX5, MELLANOX, 0x1011, 1, .slot_size = 64},
	{"mlx5_roce", "mlx5", RIG_MLX5, MELLANOX, 0x101d, 1, .slot_size = 64, .user_index = true,
	 .ethernet = true},
	{"mlx4_32", "mlx4", RIG_MLX4, MELLANOX, 0x673c, 4, .slot_size = 32},
	{"mlx4_64", "mlx4", RIG_MLX4, MELLANOX, 0x1003, 4, .slot_size = 64},
	{"mlx4_roce", "mlx4", RIG_MLX4, MELLANOX, 0x1007, 4, .slot_size = 64, .ethernet = true},
	{"tavor", "tavor", RIG_MTHCA, MELLANOX, 0x5a44, 1, .slot_size = 32},
	{"arbel", "arbel", RIG_MTHCA, MELLANOX, 0x6282, 1, .slot_size = 32, .mem_free = true},
	{"ocrdma_phase", "ocrdma", RIG_OCRDMA, EMULEX, 0xe220, 2, .slot_size = 16,
	 .phase_change = true, .ethernet = true},
	{"ocrdma_clear", "ocrdma", RIG_OCRDMA, EMULEX, 0x0720, 2, .slot_size = 16,
	 .ethernet = true},
	{0},
};

static char root[PATH_MAX / 2];
static pid_t owner;

/* Writes one line to a file, creating directories on the way. */
__attribute__((format(printf, 3, 4))) static void
put(const char *directory, const char *name, const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s/%s", root, directory, name);
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')) != NULL;) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	file = fopen(path, "w");
	if (file == NULL)
		err(1, "%s", path);
	va_start(args, format);
	vfprintf(file, format, args);
	va_end(args);
	fputc('\n', file);
	fclose(file);
}

/* The n-th model, counting from 1, is PCI device 0000:n:00.0, and its GUID ends in n. */
static void
add_device(const struct rig_model *model, int n)
{
	char node[64], device[64], pci[64], target[128], link[PATH_MAX];

	snprintf(node, sizeof(node), "class/infiniband_verbs/uverbs%d", n - 1);
	put(node, "ibdev", "%s", model->name);
	put(node, "dev", "1:3"); /* The numbers of /dev/null. */
	put(node, "abi_version", "%d", model->abi_version);

	snprintf(device, sizeof(device), "class/infiniband/%s", model->name);
	put(device, "node_type", "1: CA");
	put(device, "node_guid", "0200:0000:0000:%04x", n);
	put(device, "ports/1/gids/0", "fe80:0000:0000:0000:0200:0000:0000:%04x", n);
	put(device, "ports/1/gid_attrs/types/0", "%s",
	    model->ethernet && model->family == RIG_MLX5 ? "RoCE v2" : "IB/RoCE v1");
	put(device, "ports/1/pkeys/0", "0xffff");
	put(device, "ports/1/counters/port_rcv_errors", "0");
	put(device, "ports/1/hw_counters/out_of_buffer", "0");

	snprintf(pci, sizeof(pci), "devices/0000:%02x:00.0", n);
	put(pci, "modalias", "pci:v%08Xd%08Xsv0", model->pci_vendor, model->pci_device);
	put(pci, "uevent", "PCI_SLOT_NAME=0000:%02x:00.0", n);
	put(pci, "numa_node", "-1");
	snprintf(target, sizeof(target), "../../../%s", pci);
	snprintf(link, sizeof(link), "%s/%s/device", root, device);
	if (symlink(target, link) != 0)
		err(1, "%s", link);
}

void
rig_sysfs_show(const struct rig_model *model, bool shown)
{
	char listed[PATH_MAX], hidden[PATH_MAX];

	snprintf(listed, sizeof(listed), "%s/class/infiniband_verbs/uverbs%td", root,
		 model - rig_models);
	snprintf(hidden, sizeof(hidden), "%s/%s", root, model->name);
	if (rename(shown ? hidden : listed, shown ? listed : hidden) != 0)
		err(1, "%s is already %s", model->name, shown ? "there" : "gone");
}

__attribute__((constructor)) static void
create_tree(void)
{
	const char *tmp = getenv("TMPDIR");

	snprintf(root, sizeof(root), "%s/rdmadev-rig.XXXXXX", tmp != NULL ? tmp : "/tmp");
	if (mkdtemp(root) == NULL)
		err(1, "%s", root);
	owner = getpid();
	setenv("SYSFS_PATH", root, 1);
	put("class/infiniband_verbs", "abi_version", "%d", IB_USER_VERBS_ABI_VERSION);
	for (int i = 0; rig_models[i].name != NULL; i++)
		add_device(&rig_models[i], i + 1);
}

static int
remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

__attribute__((destructor)) static void
remove_tree(void)
{
	if (getpid() == owner)
		nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

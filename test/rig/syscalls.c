/* SPDX-License-Identifier: BSD-3-Clause */
/* Stands in front of the libc calls through which libibverbs reaches the kernel. */

/* Either would rename or wrap the functions that this file defines. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "internal.h"

/* Every device node is really this one, which passes the library's check for a character device. */
#define BACKING_NODE "/dev/null"
#define MAX_FDS 4096

static struct rig_context *contexts[MAX_FDS];

static const struct rig_model *
model_of(const char *path)
{
	static const char prefix[] = "/dev/infiniband/uverbs";

	if (strncmp(path, prefix, strlen(prefix)) != 0)
		return NULL;
	for (long i = 0; rig_models[i].name != NULL; i++)
		if (i == strtol(path + strlen(prefix), NULL, 10))
			return &rig_models[i];
	return NULL;
}

static struct rig_context *
context_of(int fd)
{
	return fd >= 0 && fd < MAX_FDS ? __atomic_load_n(&contexts[fd], __ATOMIC_ACQUIRE) : NULL;
}

static int
open_device(const struct rig_model *model, int flags)
{
	struct rig_context *context = malloc(sizeof(*context));
	int fd = openat(AT_FDCWD, BACKING_NODE, flags, 0);
	int memory_fd = memfd_create(model->name, MFD_CLOEXEC);
	void *memory;

	if (context == NULL || fd < 0 || fd >= MAX_FDS || memory_fd < 0 ||
	    ftruncate(memory_fd, RIG_MEMORY_BYTES) != 0)
		errx(1, "%s: cannot set up the device's files", model->name);
	memory = mmap64(NULL, RIG_MEMORY_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, memory_fd, 0);
	if (memory == MAP_FAILED)
		err(1, "%s: mmap", model->name);
	*context = (struct rig_context){model,
					memory_fd,
					memory,
					RIG_DOORBELL_BYTES,
					.event_reader = -1,
					.event_writer = -1};
	pthread_mutex_lock(&rig_mutex);
	LIST_INSERT_HEAD(&rig_contexts, context, link);
	pthread_mutex_unlock(&rig_mutex);
	__atomic_store_n(&contexts[fd], context, __ATOMIC_RELEASE);
	return fd;
}

static void
close_device(struct rig_context *context)
{
	pthread_mutex_lock(&rig_mutex);
	rig_objects_release(context);
	LIST_REMOVE(context, link);
	pthread_mutex_unlock(&rig_mutex);
	munmap(context->memory, RIG_MEMORY_BYTES);
	syscall(SYS_close, context->memory_fd);
	syscall(SYS_close, context->event_writer);
	syscall(SYS_close, context->event_reader);
	free(context);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
int
stat(const char *path, struct stat *status)
{
	return fstatat(AT_FDCWD, model_of(path) != NULL ? BACKING_NODE : path, status, 0);
}

int
open(const char *path, int flags, ...)
{
	const struct rig_model *model = model_of(path);
	mode_t mode = 0;
	va_list args;

	if (model != NULL) {
		int error = __atomic_load_n(&rig_faults.open_error, __ATOMIC_RELAXED);

		if (error == 0)
			return open_device(model, flags);
		errno = error;
		return -1;
	}
	va_start(args, flags);
	if ((flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE)
		mode = va_arg(args, mode_t);
	va_end(args);
	return openat(AT_FDCWD, path, flags, mode);
}

/* NOLINTNEXTLINE(readability-redundant-declaration): it is a definition. */
int open64(const char *path, int flags, ...) __attribute__((alias("open")));

/* ENOTTY makes the library send its commands with write(). qemu-user would answer ENOSYS. */
int
ioctl(int fd, unsigned long request, ...)
{
	void *argument;
	va_list args;

	if (context_of(fd) != NULL) {
		errno = ENOTTY;
		return -1;
	}
	va_start(args, request);
	argument = va_arg(args, void *);
	va_end(args);
	return (int)syscall(SYS_ioctl, fd, request, argument);
}

ssize_t
write(int fd, const void *buffer, size_t length)
{
	struct rig_context *context = context_of(fd);
	int error;

	if (context == NULL)
		return syscall(SYS_write, fd, buffer, length);
	pthread_mutex_lock(&rig_mutex);
	error = rig_run_command(context, buffer, length);
	pthread_mutex_unlock(&rig_mutex);
	if (error == 0)
		return (ssize_t)length;
	errno = error;
	return -1;
}

void *
mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
	struct rig_context *context = context_of(fd);

	return mmap64(address, length, protection, flags, context != NULL ? context->memory_fd : fd,
		      offset);
}

int
close(int fd)
{
	struct rig_context *context = context_of(fd);

	if (context != NULL) {
		__atomic_store_n(&contexts[fd], NULL, __ATOMIC_RELEASE);
		close_device(context);
	}
	return (int)syscall(SYS_close, fd);
}

/* libibverbs reads sysfs only when there is no RDMA netlink. */
int
socket(int domain, int type, int protocol)
{
	if (domain == AF_NETLINK && protocol == NETLINK_RDMA) {
		errno = EPROTONOSUPPORT;
		return -1;
	}
	return (int)syscall(SYS_socket, domain, type, protocol);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/*
 * DPDK's own Mellanox drivers call this as they load. It does nothing on a kernel that says, by
 * netlink, that it copies pinned pages on fork; otherwise it makes every queue slow to create.
 */
int
ibv_fork_init(void)
{
	return 0;
}

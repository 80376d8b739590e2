/* SPDX-License-Identifier: BSD-3-Clause */
/* What every public header needs. */
#ifndef RDMADEV_COMMON_H
#define RDMADEV_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Declarations between these two have C linkage and are exported. */
#ifdef __cplusplus
#define RDMADEV_API_BEGIN                                                                          \
	extern "C" {                                                                               \
	_Pragma("GCC visibility push(default)")
#define RDMADEV_API_END                                                                            \
	_Pragma("GCC visibility pop")                                                              \
	}
#else
#define RDMADEV_API_BEGIN _Pragma("GCC visibility push(default)")
#define RDMADEV_API_END _Pragma("GCC visibility pop")
#endif

RDMADEV_API_BEGIN

struct rdmadev;
struct rdmadev_pd;
struct rdmadev_mr;
struct rdmadev_ah;
struct rdmadev_cq;
struct rdmadev_qp;
struct rdmadev_srq;

/** Why this thread's last failed control call failed, in words. */
const char *rdmadev_last_error(void);

RDMADEV_API_END

#endif

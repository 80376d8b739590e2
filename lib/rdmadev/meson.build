# SPDX-License-Identifier: BSD-3-Clause
sources += files(
    'alloc.c',
    'devargs.c',
    'device.c',
    'domain.c',
    'event.c',
    'log.c',
    'names.c',
    'region.c',
)

public_headers += files(
    'rdmadev.h',
    'rdmadev_attach.h',
    'rdmadev_common.h',
    'rdmadev_cq.h',
    'rdmadev_device.h',
    'rdmadev_event.h',
    'rdmadev_memory.h',
    'rdmadev_qp.h',
    'rdmadev_srq.h',
    'rdmadev_work.h',
)

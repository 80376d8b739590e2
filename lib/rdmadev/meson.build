# SPDX-License-Identifier: BSD-3-Clause
sources += files(
    'alloc.c',
    'client.c',
    'devargs.c',
    'device.c',
    'domain.c',
    'event.c',
    'log.c',
    'names.c',
    'open.c',
    'port.c',
    'region.c',
    'registry.c',
    'xstats.c',
)

public_headers += files(
    'rdmadev.h',
    'rdmadev_adapter.h',
    'rdmadev_attach.h',
    'rdmadev_cm.h',
    'rdmadev_common.h',
    'rdmadev_cq.h',
    'rdmadev_device.h',
    'rdmadev_event.h',
    'rdmadev_memory.h',
    'rdmadev_port.h',
    'rdmadev_qp.h',
    'rdmadev_srq.h',
    'rdmadev_work.h',
    'rdmadev_xstats.h',
)

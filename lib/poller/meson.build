# SPDX-License-Identifier: BSD-3-Clause
sources += files(
    'loop.c',
    'membership.c',
    'poller.c',
    'run.c',
)

public_headers += files('rdmadev_poller.h')

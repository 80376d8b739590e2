# SPDX-License-Identifier: BSD-3-Clause
library_deps += dependency('libisal')

public_headers += files('include/rdmadev_soft.h')

sources += files(
    'capture.c',
    'cm.c',
    'cm_exchange.c',
    'cm_input.c',
    'cm_mailbox.c',
    'complete.c',
    'config.c',
    'counters.c',
    'device.c',
    'engine.c',
    'host.c',
    'icrc.c',
    'impair.c',
    'input.c',
    'link.c',
    'memory.c',
    'neighbour.c',
    'packet.c',
    'path.c',
    'port.c',
    'post.c',
    'queues.c',
    'region.c',
    'reliability.c',
    'reply.c',
    'requester.c',
    'responder.c',
    'status.c',
)

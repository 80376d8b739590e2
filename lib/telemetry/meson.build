# SPDX-License-Identifier: BSD-3-Clause
sources += files(
    'command.c',
    'connections.c',
    'devices.c',
    'pollers.c',
    'queues.c',
    'reply.c',
)

# SPDX-License-Identifier: BSD-3-Clause
sources += files(
    'channel.c',
    'conn.c',
    'handshake.c',
    'listener.c',
    'manager.c',
    'text.c',
)

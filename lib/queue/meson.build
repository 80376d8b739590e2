# SPDX-License-Identifier: BSD-3-Clause
sources += files(
    'attached_post.c',
    'binding.c',
    'clock.c',
    'consumer.c',
    'cq.c',
    'explain.c',
    'format.c',
    'hold.c',
    'kernel_tables.c',
    'poll.c',
    'prefetch.c',
    'qp.c',
    'qp_state.c',
    'qp_status.c',
    'read.c',
    'resize.c',
    'resolve.c',
    'resolve_step.c',
    'retire.c',
    'ring.c',
    'srq.c',
    'table.c',
    'wait.c',
    'wq.c',
    'writer.c',
)

# By default gcc splits wide stores in two, and packs a record's fields into vectors one by one.
add_project_arguments(
    cc.get_supported_arguments('-mno-avx256-split-unaligned-store', '-fno-tree-slp-vectorize'),
    language: 'c',
)

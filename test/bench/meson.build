# SPDX-License-Identifier: BSD-3-Clause
bench_dep = declare_dependency(
    link_with: static_library('bench', 'report.c', dependencies: dpdk),
    dependencies: [dpdk, cc.find_library('m')],
)

executable('bench-poll',
    'poll.c', 'poll_library.c', 'poll_ours.c', 'poll_plain.c', 'poll_round.c',
    dependencies: [rig_dep, bench_dep, rdmadev_dep],
)

executable('bench-wire',
    'wire/end.c', 'wire/loopback.c', 'wire/main.c', 'wire/partner.c', 'wire/ucx.c',
    dependencies: [bench_dep, rdmadev_dep],
)

executable('bench-post', 'post.c', 'post_library.c', 'post_ours.c', 'post_round.c',
    dependencies: [bench_dep, rig_dep, rdmadev_dep],
)

executable('bench-shapes', 'shapes.c', dependencies: [bench_dep, rdmadev_internal_dep])

executable('bench-testpmd', 'testpmd.c',
    c_args: ['-DPERF="@0@"'.format(rdmadev_perf.full_path()),
             '-DTESTPMD="@0@"'.format(rdmadev_testpmd.full_path())],
    dependencies: bench_dep,
)

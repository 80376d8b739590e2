# SPDX-License-Identifier: BSD-3-Clause
differential = executable('test-differential',
    'compare.c', 'main.c', 'queues.c', 'soft.c', 'traffic.c',
    dependencies: [harness_dep, rig_dep, rdmadev_dep],
)
test('differential', differential,
    args: get_option('b_sanitize') == 'none' ? [] : ['*', 'a_million*'],
    suite: ['unit', 'asan'],
    kwargs: test_defaults,
)

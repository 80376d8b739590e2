# SPDX-License-Identifier: BSD-3-Clause
test('telemetry', python,
    args: [
        files('telemetry.py'),
        executable('telemetry-subject', 'subject.c',
            dependencies: [harness_dep, rig_dep, rdmadev_dep, cc.find_library('rte_net_ring')]),
        rdmadev_perf,
    ],
    suite: ['unit', 'asan', 'tsan'],
    kwargs: script_defaults,
)

# SPDX-License-Identifier: BSD-3-Clause
# Only one case has anything for the thread sanitizer to find.
only = get_option('b_sanitize') == 'thread' ? {'ONLY': 'destroyed_meanwhile'} : {}
test('telemetry', python,
    args: [
        files('telemetry.py'),
        executable('telemetry-subject', 'subject.c',
            dependencies: [harness_dep, rig_dep, rdmadev_dep, cc.find_library('rte_net_ring')]),
        rdmadev_perf,
    ],
    suite: ['unit', 'asan', 'tsan'],
    kwargs: script_defaults + {'env': script_defaults['env'] + only},
)

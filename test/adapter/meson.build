# SPDX-License-Identifier: BSD-3-Clause
adapter_tests = {
    'devices': ['devices.c'],
    'drivers': ['drivers.c'],
    'wqe': ['wqe.c', 'wqe_posters.c'],
}
foreach name, files : adapter_tests
    test(name, executable('test-' + name, files, dependencies: [harness_dep, rig_dep, rdmadev_dep]),
        suite: ['unit', 'asan'],
        kwargs: test_defaults,
    )
endforeach

link_test = executable('test-link', 'link.c',
    '../conformance/bed.c', '../conformance/ledger.c', '../conformance/traffic.c',
    dependencies: [harness_dep, rdmadev_dep],
)

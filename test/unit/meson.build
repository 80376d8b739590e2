# SPDX-License-Identifier: BSD-3-Clause
subdir('core')
subdir('poller')

test('hugepages',
    executable('test-hugepages', 'hugepages.c', dependencies: [harness_dep, rdmadev_dep]),
    suite: 'unit',
    kwargs: test_defaults,
)
test('allocations',
    executable('test-allocations', 'allocations.c',
        dependencies: [harness_dep, rig_dep, rdmadev_dep, cc.find_library('rte_net_ring')]),
    suite: ['unit', 'asan'],
    kwargs: test_defaults,
)
subdir('differential')

test('slab', executable('slab', 'slab.c', dependencies: [harness_dep, rdmadev_internal_dep]),
     suite: 'unit', kwargs: test_defaults)

# SPDX-License-Identifier: BSD-3-Clause
test('soak',
    executable('soak', 'main.c', 'network.c', 'peers.c', 'server.c',
        dependencies: [harness_dep, rdmadev_dep, cc.find_library('rte_net_ring')]),
    suite: ['unit', 'asan'],
    kwargs: test_defaults,
)

# SPDX-License-Identifier: BSD-3-Clause
foreach name, source : {'poller': 'loop.c', 'poller-lcores': 'lcores.c', 'mbuf': 'mbuf.c'}
    test(name,
        executable('test-' + name, source, 'fixture.c', dependencies: [harness_dep, rdmadev_dep]),
        suite: ['unit', 'asan'] + (name == 'poller' ? [] : ['tsan']),
        kwargs: test_defaults,
    )
endforeach

# SPDX-License-Identifier: BSD-3-Clause
site_dep = declare_dependency(
    link_with: static_library('site', 'site.c', 'flow.c', 'wiretap.c',
        include_directories: [internal_includes, include_directories('..')],
        dependencies: [dpdk, cmocka]),
    dependencies: [harness_dep, rdmadev_internal_dep, cc.find_library('rte_net_ring')],
)

foreach name, suites : {
    'kernel': ['asan'],
    'links': ['asan'],
    'ports': ['asan'],
    'replay': ['asan'],
    'scenarios': ['asan'],
    'sizes': [],
    'traffic': ['asan', 'tsan'],
    'trains': ['asan'],
    'transport': ['asan'],
}
    program = executable('soft-' + name, name + '.c', dependencies: site_dep,
        c_args: '-DCAPTURES="@0@"'.format(meson.current_source_dir() / 'captures'))
    test('soft-' + name, program, suite: ['unit'] + suites, kwargs: test_defaults)
endforeach

test('soft-dissect', files('dissect.py'),
     args: executable('soft-record', 'record.c', dependencies: site_dep),
     suite: 'unit', kwargs: test_defaults)

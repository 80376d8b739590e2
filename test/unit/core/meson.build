# SPDX-License-Identifier: BSD-3-Clause
puppet_dep = declare_dependency(
    link_with: static_library('puppet', 'puppet.c', 'subjects.c',
        include_directories: internal_includes,
        dependencies: harness_dep.partial_dependency(compile_args: true, includes: true)),
    dependencies: [harness_dep, rdmadev_internal_dep],
)

foreach name, more : {
    'attach': {},
    'bad_cqes': {},
    'counters': {},
    'model': {'sources': ['model_adapter.c', 'model_ledger.c']},
    'paths': {},
    'races': {'suite': ['tsan']},
    'receives': {},
}
    test('core-' + name,
         executable(name, name + '.c', more.get('sources', []),
                    dependencies: [puppet_dep, crew_dep]),
         suite: ['unit', 'asan'] + more.get('suite', []), kwargs: test_defaults)
endforeach

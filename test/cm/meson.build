# SPDX-License-Identifier: BSD-3-Clause
foreach name, suites : {
    'api': ['asan'],
    'churn': ['asan', 'tsan'],
    'order': ['asan'],
    'wire': ['asan'],
}
    program = executable('cm-' + name, name + '.c', name == 'churn' ? [] : 'ends.c',
        dependencies: [site_dep, crew_dep])
    set_variable('cm_' + name + '_test', program)
    test('cm-' + name, program, suite: ['unit'] + suites, kwargs: test_defaults)
endforeach

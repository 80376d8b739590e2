# SPDX-License-Identifier: BSD-3-Clause
# A test program is: executable(..., dependencies: [harness_dep, rdmadev_dep]), or
# rdmadev_internal_dep to reach behind the API; then test(..., suite: ..., kwargs: test_defaults).
harness_dep = declare_dependency(
    link_whole: static_library('harness', 'common/harness.c', 'common/tap.c',
        dependencies: [dpdk, cmocka]),
    include_directories: include_directories('.'),
    dependencies: [cmocka, dpdk, dependency('threads')],
)
# Lcores that work together; see common/crew.h.
crew_dep = declare_dependency(sources: files('common/crew.c'))
test_defaults = {'protocol': 'tap', 'timeout': 300}

subdir('rig')
subdir('unit')
subdir('soft')
subdir('cm')
subdir('fuzz')
subdir('spin')
subdir('conformance')
subdir('adapter')
subdir('eth')
subdir('apps')
subdir('telemetry')
subdir('soak')
subdir('install')
subdir('interop')
subdir('bench')

# SPDX-License-Identifier: BSD-3-Clause
project('rdmadev', 'c',
    version: '0.1.0',
    license: 'BSD-3-Clause',
    meson_version: '>= 1.0.0',
    default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=release', 'debug=true'],
)

cc = meson.get_compiler('c')
# As system headers, so that DPDK's own warnings are not ours.
dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')

# The adapters' drivers, and the tests that need libibverbs, are built only with all four.
rdma_core = []
has_rdma_core = true
foreach name : ['libibverbs', 'librdmacm', 'libmlx5', 'libmlx4']
    rdma_core += dependency(name, required: get_option('verbs'), include_type: 'system')
    has_rdma_core = has_rdma_core and rdma_core[-1].found()
endforeach

add_project_arguments('-D_GNU_SOURCE', '-DALLOW_EXPERIMENTAL_API', language: 'c')
if get_option('b_sanitize') == 'thread'
    # DPDK's rings then order their indices in a way that the sanitizer can see.
    add_project_arguments('-DRTE_USE_C11_MEM_MODEL', language: 'c')
endif

# Each folder adds to these.
sources = []
public_headers = []
library_deps = [dpdk, dependency('threads')]

public_includes = include_directories('lib/rdmadev', 'lib/poller', 'drivers/net/soft/include')
internal_includes = [public_includes, include_directories('lib', 'drivers')]

subdir('lib/rdmadev')
subdir('lib/queue')
subdir('lib/cm')
subdir('lib/poller')
subdir('lib/telemetry')
subdir('drivers')

# For the tests, which may reach behind the API. Whole, because formats and drivers register
# themselves and nothing names them.
parts = static_library('parts', sources,
    include_directories: internal_includes,
    dependencies: library_deps,
    gnu_symbol_visibility: 'hidden',
    # At -Og, gcc refuses the inline functions that formats and drivers pass as constants.
    override_options: ['c_std=gnu11', 'optimization=' + get_option('optimization').replace('g', '1')],
    pic: true,
)
rdmadev_internal_dep = declare_dependency(
    link_whole: parts,
    include_directories: internal_includes,
    dependencies: library_deps,
)

# Before version 1, each minor version has its own ABI.
version = meson.project_version().split('.')
rdmadev_shared = shared_library('rdmadev',
    link_whole: parts,
    dependencies: library_deps,
    version: meson.project_version(),
    soversion: version[0] == '0' ? '0.' + version[1] : version[0],
    install: true,
)
# As one object, so that a static link gets every driver without --whole-archive.
rdmadev_static = static_library('rdmadev',
    custom_target(
        input: parts.extract_all_objects(recursive: true),
        output: 'rdmadev.o',
        command: [cc.cmd_array(), '-r', '-nostdlib', '-o', '@OUTPUT@', '@INPUT@'],
    ),
    dependencies: library_deps,
    install: true,
)

# What applications use.
rdmadev_dep = declare_dependency(
    link_with: get_option('default_library') == 'static' ? rdmadev_static : rdmadev_shared,
    include_directories: public_includes,
    dependencies: dpdk,
    version: meson.project_version(),
)
meson.override_dependency('librdmadev', rdmadev_dep)

subdir('drivers/net/eth')
subdir('packaging')

# A project that contains this one gets only the library, unless it asks for more.
tests = get_option('tests').disable_auto_if(meson.is_subproject())
cmocka = dependency('cmocka', required: tests)
if cmocka.found() or get_option('apps').disable_auto_if(meson.is_subproject()).allowed()
    subdir('app')
endif
if cmocka.found()
    subdir('test')
endif

summary({'Drivers for adapters': has_rdma_core, 'net_rdma': has_net_rdma, 'Tests': cmocka.found()},
    bool_yn: true,
)

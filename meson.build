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

# The adapters' drivers, and the tests that need libibverbs, are built only with all three.
rdma_core = []
has_rdma_core = true
foreach name : ['libibverbs', 'libmlx5', 'libmlx4']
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
subdir('lib/poller')
subdir('drivers')

librdmadev = both_libraries('rdmadev', sources,
    include_directories: internal_includes,
    dependencies: library_deps,
    gnu_symbol_visibility: 'hidden',
    version: meson.project_version(),
    install: true,
)
install_headers(public_headers)

# What applications use.
rdmadev_dep = declare_dependency(
    link_with: librdmadev.get_shared_lib(),
    include_directories: public_includes,
    dependencies: dpdk,
)
# Whole, because formats and drivers register themselves and nothing names them.
rdmadev_internal_dep = declare_dependency(
    link_whole: librdmadev.get_static_lib(),
    include_directories: internal_includes,
    dependencies: library_deps,
)

subdir('app')
if get_option('tests')
    subdir('test')
endif

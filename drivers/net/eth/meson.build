# SPDX-License-Identifier: BSD-3-Clause
# A plug-in for EAL, apart from the library, since it needs DPDK's internal interfaces. Their headers
# are either installed, or in build-sdk/, where ./dev puts those of Debian's source package.
sdk_folder = meson.project_source_root() / 'build-sdk' / dpdk.version()
sdk_args = ['-DALLOW_INTERNAL_API']
has_net_rdma = import('fs').is_dir(sdk_folder)
if has_net_rdma
    sdk_args += ['-isystem', sdk_folder]
else
    has_net_rdma = cc.has_header('ethdev_vdev.h', dependencies: dpdk)
endif
if not get_option('net_rdma').require(has_net_rdma,
        error_message: 'it needs DPDK\'s driver SDK headers; see doc/ethdev.md').allowed()
    has_net_rdma = false
    subdir_done()
endif

vdev_bus = cc.find_library('rte_bus_vdev', dirs: dpdk.get_variable('libdir'))
net_rdma = shared_library('rte_net_rdma',
    'eth_args.c',
    'eth_burst.c',
    'eth_handshake.c',
    'eth_lane.c',
    'eth_link.c',
    'eth_pools.c',
    'eth_port.c',
    'eth_queue.c',
    'eth_stats.c',
    c_args: sdk_args,
    include_directories: public_includes,
    link_with: rdmadev_shared,
    dependencies: [dpdk, vdev_bus, dependency('threads')],
    gnu_symbol_visibility: 'hidden',
    install: true,
)

# SPDX-License-Identifier: BSD-3-Clause
eth_env = environment({'PYTHONPATH': meson.project_source_root() / 'test/common',
                       'PYTHONDONTWRITEBYTECODE': '1'})
if has_net_rdma
    eth_env.set('NET_RDMA', net_rdma.full_path())
endif
test('eth-testpmd', find_program('python3'), args: files('testpmd.py'), env: eth_env,
     depends: has_net_rdma ? [net_rdma] : [], suite: 'unit', kwargs: test_defaults)
if not has_net_rdma
    subdir_done()
endif

# Nothing names the plug-in: loading it registers the driver.
ends_dep = declare_dependency(
    sources: files('ends.c'),
    link_with: net_rdma,
    link_args: ['-Wl,--push-state,--no-as-needed', net_rdma.full_path(), '-Wl,--pop-state'],
    dependencies: [harness_dep, rdmadev_dep, vdev_bus],
)
eth_frames = executable('eth-frames', 'frames.c', dependencies: ends_dep)
test('eth-frames', eth_frames, args: ['soft', 'soft,cqe=ocrdma,engines=2'],
     suite: ['unit', 'asan'], kwargs: test_defaults)
test('eth-adapters', executable('eth-adapters', 'frames.c', dependencies: [ends_dep, rig_dep]),
     args: ['mlx5_v1', 'mlx4_roce', 'verbs,name=mlx5_v0'], env: {'RDMADEV_RIG_RUN': '1'},
     suite: ['unit', 'asan'], kwargs: test_defaults)
test('eth-links', executable('eth-links', 'links.c', dependencies: ends_dep),
     suite: ['unit', 'asan'], kwargs: test_defaults)

# SPDX-License-Identifier: BSD-3-Clause
# The whole program, main() included, for a test rig to link with a device of its own.
conformance_dep = declare_dependency(
    link_whole: static_library('conformance',
        'bed.c', 'ledger.c', 'main.c', 'traffic.c',
        'chaos.c', 'cq.c', 'device.c', 'error.c', 'lcores.c', 'memory.c', 'offload.c', 'post.c',
        'qp.c', 'races.c', 'resize.c', 'retire.c', 'srq.c', 'status.c', 'transfer.c',
        'wait.c',
        include_directories: public_includes,
        dependencies: harness_dep.partial_dependency(compile_args: true, includes: true),
    ),
    dependencies: [crew_dep, harness_dep],
)
conformance = executable('conformance', dependencies: [conformance_dep, rdmadev_dep])

scale = get_option('b_sanitize') == 'none' ? '100' : '10'
test('conformance', conformance, args: ['--scale', scale],
     suite: ['conformance', 'asan'], kwargs: test_defaults)
if get_option('b_sanitize') == 'thread'
    test('conformance-lcores', conformance,
         args: ['--only', 'lcores/*', '--scale', '30'],
         suite: 'tsan', kwargs: test_defaults)
endif

conformance_rig = executable('conformance-rig', 'rig.c',
    dependencies: [conformance_dep, rig_dep, rdmadev_dep],
)
test('conformance-rig', conformance_rig, args: ['--scale', scale, 'mlx5_v1', 'mlx4_64'],
     suite: ['conformance', 'asan'], kwargs: test_defaults)
test('conformance-rig-variants', conformance_rig,
     args: ['--scale', '10', '--path', 'scalar', 'mlx5_v0', 'mlx5_roce,cqe_size=128', 'mlx4_32',
            'mlx4_roce', 'verbs,name=mlx5_v1'],
     suite: 'conformance', kwargs: test_defaults)

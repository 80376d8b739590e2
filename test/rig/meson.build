# SPDX-License-Identifier: BSD-3-Clause
if not has_rdma_core
    # Whatever depends on it is left out.
    librig = disabler()
    rig_dep = disabler()
    subdir_done()
endif

librig = shared_library('rig',
    'commands.c',
    'cq_commands.c',
    'cqe.c',
    'deliver.c',
    'device_commands.c',
    'events.c',
    'objects.c',
    'qp_commands.c',
    'requester.c',
    'responder.c',
    'rig.c',
    'syscalls.c',
    'sysfs.c',
    'wqe.c',
    '../../drivers/net/soft/memory.c',
    include_directories: internal_includes,
    c_args: '-fno-strict-aliasing', # The vendors' structures overlay one another.
    dependencies: [
        rdma_core,
        dependency('threads'),
        dpdk.partial_dependency(compile_args: true, includes: true),
    ],
)

# A program with this dependency sees the fake kernel's devices instead of the machine's, even if it
# names nothing in it. The headers are "rig/rig.h" and those that it includes.
rig_dep = declare_dependency(
    link_with: librig,
    link_args: ['-Wl,--push-state,--no-as-needed', librig.full_path(), '-Wl,--pop-state'],
    include_directories: [public_includes, include_directories('..')],
    dependencies: rdma_core,
)

test('rig', executable('test-rig', 'test_verbs.c', dependencies: [harness_dep, rig_dep]),
    suite: ['unit', 'asan'],
    kwargs: test_defaults,
)

# SPDX-License-Identifier: BSD-3-Clause

# The programs that the cases run, by the name of the environment variable that holds each path.
interop_programs = {
    'NVME_TARGET': rdmadev_nvme_target,
    'RDMADEV_PERF': rdmadev_perf,
    'RDMADEV_TESTPMD': rdmadev_testpmd,
}
if has_rdma_core
    interop_programs += {'NVME_TARGET_WITH_VERBS': rdmadev_nvme_target,
                         'PERF_WITH_VERBS': rdmadev_perf}
    interop_programs += {'CONFORMANCE': conformance, 'DAQ': rdmadev_daq, 'LINK_TEST': link_test}
    peer = files('peer/main.c', 'peer/operations.c')
    interop_programs += {
        'CM_TEST': cm_api_test,
        'LINUX_PEER': executable('linux-peer', peer, 'peer/stack_linux.c', dependencies: rdma_core),
        'RDMADEV_PEER': executable('rdmadev-peer', peer, 'peer/stack_rdmadev.c',
            dependencies: [rdmadev_dep, rdma_core]),
    }
endif
if has_net_rdma
    interop_programs += {'NET_RDMA': net_rdma}
endif

interop_env = environment({'PYTHONPATH': meson.project_source_root() / 'test/common',
                           'PYTHONDONTWRITEBYTECODE': '1'})
interop_depends = []
foreach name, program : interop_programs
    interop_env.set(name, program.full_path())
    interop_depends += program
endforeach

# Alone, because the emulated guest is slow enough as it is.
test('interop', find_program('python3'), args: files('run.py'), env: interop_env,
     depends: interop_depends, suite: 'interop', is_parallel: false,
     kwargs: test_defaults + {'timeout': 600})

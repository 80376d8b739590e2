# SPDX-License-Identifier: BSD-3-Clause

# The programs that the cases run, by the name of the environment variable that holds each path.
interop_programs = {
    'NVME_TARGET': rdmadev_nvme_target,
    'RDMADEV_PERF': rdmadev_perf,
}
if has_rdma_core
    interop_programs += {'CONFORMANCE': conformance, 'DAQ': rdmadev_daq, 'LINK_TEST': link_test}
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
     depends: interop_depends, suite: 'interop', is_parallel: false, kwargs: test_defaults)

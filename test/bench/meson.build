# SPDX-License-Identifier: BSD-3-Clause
bench_dep = declare_dependency(
    link_with: static_library('bench', 'report.c', dependencies: dpdk),
    dependencies: [dpdk, cc.find_library('m')],
)

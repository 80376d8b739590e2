# SPDX-License-Identifier: BSD-3-Clause
# An application is: executable(..., dependencies: app_dep), and includes "common/app.h".
app_dep = declare_dependency(
    link_with: static_library('app', 'common/app.c',
        include_directories: public_includes,
        dependencies: dpdk,
    ),
    include_directories: include_directories('.'),
    dependencies: rdmadev_dep,
)

libm = cc.find_library('m')
perf_parts = files('test-perf/histogram.c', 'test-perf/payload.c')
rdmadev_perf = executable('rdmadev-perf',
    perf_parts,
    'test-perf/channel.c',
    'test-perf/job.c',
    'test-perf/main.c',
    'test-perf/measure.c',
    'test-perf/options.c',
    'test-perf/pingpong.c',
    'test-perf/poll.c',
    'test-perf/remote.c',
    'test-perf/report.c',
    'test-perf/rping.c',
    'test-perf/run.c',
    'test-perf/side.c',
    'test-perf/traffic.c',
    dependencies: [app_dep, libm],
    install: true,
)

rdmadev_testpmd = executable('rdmadev-testpmd',
    'test-pmd/connections.c',
    'test-pmd/devices.c',
    'test-pmd/dumps.c',
    'test-pmd/events.c',
    'test-pmd/faults.c',
    'test-pmd/forwarding.c',
    'test-pmd/grammar.c',
    'test-pmd/help.c',
    'test-pmd/lcores.c',
    'test-pmd/links.c',
    'test-pmd/main.c',
    'test-pmd/manual.c',
    'test-pmd/options.c',
    'test-pmd/params.c',
    'test-pmd/pool.c',
    'test-pmd/qps.c',
    'test-pmd/queues.c',
    'test-pmd/serve.c',
    'test-pmd/shell.c',
    'test-pmd/show.c',
    'test-pmd/stats.c',
    'test-pmd/table.c',
    'test-pmd/terminal.c',
    'test-pmd/traffic.c',
    dependencies: app_dep,
    install: true,
)

dump_reader = files('decode/dumps.c', 'decode/row.c')
rdmadev_decode = executable('rdmadev-decode', 'decode/main.c', dump_reader,
    dependencies: app_dep,
    install: true,
)

# The examples use nothing but the installed headers, so that they can be copied.
example = {'dependencies': rdmadev_dep, 'install': true}
rdmadev_chat = executable('rdmadev-chat', 'examples/chat.c', kwargs: example)
rdmadev_daq = executable('rdmadev-daq', 'examples/daq.c', kwargs: example)
rdmadev_pingpong = executable('rdmadev-pingpong', 'examples/pingpong.c', kwargs: example)
rdmadev_nvme_target = executable('rdmadev-nvme-target',
    'examples/nvme-target/commands.c',
    'examples/nvme-target/main.c',
    'examples/nvme-target/queue.c',
    kwargs: example,
)
install_subdir('examples', install_dir: get_option('datadir') / 'rdmadev')

programs = [rdmadev_chat, rdmadev_daq, rdmadev_decode, rdmadev_nvme_target, rdmadev_perf,
            rdmadev_pingpong, rdmadev_testpmd]

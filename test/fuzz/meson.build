# SPDX-License-Identifier: BSD-3-Clause
fuzz_deps = [puppet_dep, site_dep]
fuzz_targets = static_library('fuzz',
    'cm.c', 'cqe.c', 'devargs.c', 'dumps.c', 'fuzz.c', 'ledger.c', 'peer.c', 'peer_host.c',
    'roce.c', dump_reader,
    c_args: '-DCQE_DUMPS="@0@"'.format(meson.current_source_dir() / '../apps/cqe-dumps'),
    include_directories: [internal_includes, include_directories('..', '../../app')],
    dependencies: [dpdk, cmocka],
)

test('fuzz', executable('fuzz-short', 'short.c', link_with: fuzz_targets, dependencies: fuzz_deps),
     suite: ['unit', 'asan'], kwargs: test_defaults)

# It links only in the build that `./dev fuzz` sets up, but the linters see it in any.
executable('fuzzer', 'libfuzzer.c',
    link_with: fuzz_targets,
    link_args: '-fsanitize=fuzzer',
    dependencies: fuzz_deps,
    build_by_default: false,
)

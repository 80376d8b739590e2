# SPDX-License-Identifier: BSD-3-Clause
python = find_program('python3')
# A test of whole programs is: test(..., python, args: [files(SCRIPT), PROGRAM], kwargs: this).
script_defaults = test_defaults + {
    'env': {'PYTHONPATH': meson.project_source_root() / 'test/common',
            'PYTHONDONTWRITEBYTECODE': '1'},
}

saboteur = shared_module('saboteur', 'saboteur.c', include_directories: public_includes)
test('perf', python, args: [files('perf.py'), rdmadev_perf, saboteur], suite: ['unit', 'asan'],
     kwargs: script_defaults)
test('perf-remote', python, args: [files('perf_remote.py'), rdmadev_perf], suite: 'unit',
     kwargs: script_defaults)
test('perf-parts',
    executable('test-perf-parts', 'perf_parts.c', perf_parts,
        dependencies: [harness_dep, app_dep, libm]),
    suite: 'unit',
    kwargs: test_defaults,
)
test('chat', python, args: [files('chat.py'), rdmadev_chat, rdmadev_shared], suite: 'unit',
     kwargs: script_defaults)
test('daq', python, args: [files('daq.py'), rdmadev_daq], suite: ['unit', 'asan'],
     kwargs: script_defaults)
test('pingpong', python, args: [files('pingpong.py'), rdmadev_pingpong], suite: 'unit',
     kwargs: script_defaults)
test('decode', python, args: [files('decode.py'), rdmadev_decode], suite: ['unit', 'asan'],
     kwargs: script_defaults)

foreach name, suites : {'commands': ['asan'], 'mistakes': ['asan'], 'terminal': ['asan'],
                        'traffic': ['asan'], 'changes': ['asan', 'tsan'], 'remote': []}
    test('testpmd-' + name, python,
        args: [files('testpmd' / name + '.py'), rdmadev_testpmd, rdmadev_decode],
        suite: ['unit'] + suites,
        kwargs: script_defaults,
    )
endforeach
test('testpmd-drivers', python,
    args: [files('testpmd/drivers.py'), rdmadev_testpmd, rdmadev_decode, librig],
    suite: 'unit',
    kwargs: script_defaults,
)
test('nvme-target', python, args: [files('nvme_target.py'), rdmadev_nvme_target],
     suite: ['unit', 'asan'], kwargs: script_defaults)

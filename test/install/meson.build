# SPDX-License-Identifier: BSD-3-Clause
if meson.is_cross_build()
    subdir_done()
endif

foreach name : ['manual', 'package', 'subproject']
    test(name, python, args: files(name + '.py'), suite: ['unit', 'install'],
        env: {
            'PYTHONPATH': meson.project_source_root() / 'test/common',
            'PYTHONDONTWRITEBYTECODE': '1',
            'BUILD': meson.project_build_root(),
        },
        depends: [rdmadev_shared, rdmadev_static, programs],
        kwargs: test_defaults,
    )
endforeach

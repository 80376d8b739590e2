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

# SPDX-License-Identifier: BSD-3-Clause
install_headers(public_headers)
if not meson.is_subproject()
    install_subdir('../doc', install_dir: get_option('datadir') / 'doc/rdmadev')
endif

# `pkg-config --static` selects DPDK's archives, so it must select ours too: our shared library
# would bring a second EAL. As in DPDK, a second file puts the shared library after the archive,
# where the linker no longer needs it.
pkgconfig = import('pkgconfig')
pkgconfig.generate(
    name: 'librdmadev-libs',
    description: 'Part of librdmadev.pc; not for direct use',
    libraries: ['-Wl,--as-needed', '-L${libdir}', '-lrdmadev'],
)
private_modules = []
foreach library : library_deps
    if library.type_name() == 'pkgconfig' and library.name() != 'libdpdk'
        private_modules += library.name()
    endif
endforeach
pkgconfig.generate(
    name: 'librdmadev',
    description: 'RDMA devices for DPDK',
    requires: ['librdmadev-libs = ' + meson.project_version(), 'libdpdk'],
    requires_private: private_modules,
    libraries_private: ['-L${libdir}', '-l:librdmadev.a'],
)

# SPDX-License-Identifier: BSD-3-Clause
"""The build, installed in a temporary folder, as the user of a package finds it."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from programs import Skip, run

SOURCE = Path(__file__).resolve().parents[2]


@contextmanager
def installed() -> Iterator[Path]:
    """Gives the prefix, which the search paths now name, and enters an empty folder."""
    with TemporaryDirectory() as stage, TemporaryDirectory() as scratch:
        run(["meson", "install", "-C", os.environ["BUILD"], "--no-rebuild", "--destdir", stage])
        prefix = next(Path(stage).rglob("rdmadev.h")).parents[1]
        libdir = next(prefix.rglob("librdmadev.a")).parent
        for module in (libdir / "pkgconfig").iterdir():
            module.write_text(module.read_text().replace("prefix=", f"prefix={stage}", 1))
        os.environ["PKG_CONFIG_PATH"] = str(libdir / "pkgconfig")
        os.environ["LD_LIBRARY_PATH"] = str(libdir)
        os.environ["PATH"] = f"{prefix / 'bin'}:{os.environ['PATH']}"
        os.chdir(scratch)
        yield prefix


def need_static_dpdk() -> None:
    """Debian's libdpdk-dev does not depend on all that its static link names."""
    if "-lsystemd" in run(["pkg-config", "--static", "--libs", "libdpdk"])[0].split() and \
            subprocess.run(["pkg-config", "--exists", "libsystemd"]).returncode != 0:
        raise Skip("a static DPDK needs libsystemd-dev")

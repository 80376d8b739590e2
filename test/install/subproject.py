# SPDX-License-Identifier: BSD-3-Clause
"""Another project fetches this one from a git URL, with the files that the manual gives."""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from pages import blocks
from programs import Skip, eal, run, run_tests
from stage import SOURCE

MANUAL = SOURCE / "doc/getting-started.md"


def publish(repository: Path) -> None:
    """Commits the source tree as it is now, which need not be a clone."""
    shutil.copytree(SOURCE, repository, symlinks=True, ignore=lambda folder, names: [
        name for name in names if Path(folder) == SOURCE and name.startswith((".", "build"))])
    git = ["git", "-C", str(repository), "-c", "user.name=test", "-c", "user.email=test@localhost",
           "-c", "commit.gpgsign=false"]
    run([*git, "init"])
    run([*git, "add", "."])
    run([*git, "commit", "-m", "Publish"])


def test_pingpong_runs_on_a_subproject_without_rdma_core() -> None:
    if not shutil.which("git"):
        raise Skip("git is not installed")
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        publish(Path("origin"))
        Path("subprojects").mkdir()
        Path("subprojects/rdmadev.wrap").write_text(
            blocks(MANUAL, "ini")[0].text.replace("URL", f"file://{scratch}/origin"))
        Path("meson.build").write_text(blocks(MANUAL, "meson")[0].text)
        shutil.copy(SOURCE / "app/examples/pingpong.c", ".")
        # Strict C and no optimisation: the library must not depend on its parent's choices.
        run(["meson", "setup", "build", "--force-fallback-for=librdmadev",
             "-Dc_std=c11", "-Dc_args=-D_DEFAULT_SOURCE", "-Dbuildtype=plain",
             "-Drdmadev:verbs=disabled", "-Drdmadev:werror=true"])
        # Under meson's time limit alone, since this builds the whole library.
        subprocess.run(["ninja", "-C", "build"], stdout=2, check=True)
        assert "through mlx4 CQEs" in run(["build/pingpong", *eal(), "--", "soft,cqe=mlx4"])[0]
        assert "infiniband/" not in run(["ninja", "-C", "build", "-t", "deps"])[0]
        assert not Path("build/subprojects/rdmadev/app").exists()


run_tests(globals())

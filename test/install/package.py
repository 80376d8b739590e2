# SPDX-License-Identifier: BSD-3-Clause
"""What `meson install` gives, used from outside the checkout."""

import re
import shutil
from pathlib import Path

from programs import Skip, eal, run, run_tests
from stage import installed, need_static_dpdk

FORMATS = "mlx5", "mlx4", "tavor", "arbel", "ocrdma"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wcast-qual", "-Wundef", "-Werror"]


def flags(*options: str) -> list[str]:
    return run(["pkg-config", *options, "librdmadev"])[0].split()


def library(name: str) -> str:
    return str(next(prefix.rglob(name)))


def defined(*nm_arguments: str) -> set[str]:
    return set(run(["nm", "--defined-only", "--format=just-symbols", *nm_arguments])[0].split())


def need_cxx() -> None:
    if not shutil.which("c++"):
        raise Skip("no C++ compiler is installed")


def compile_each_header(compiler: str, standard: str, suffix: str) -> None:
    sources = [Path(header.stem + suffix) for header in headers]
    for source, header in zip(sources, headers):
        source.write_text(f"#include <{header.name}>\n" * 2)
    run([compiler, f"-std={standard}", *STRICT, "-fsyntax-only", f"-I{prefix}/include",
         *map(str, sources)])


def test_each_header_compiles_alone_as_c11() -> None:
    compile_each_header("cc", "c11", ".c")


def test_each_header_compiles_alone_as_cxx() -> None:
    need_cxx()
    compile_each_header("c++", "c++11", ".cpp")
    compile_each_header("c++", "c++20", ".cpp")


def test_the_library_exports_what_the_headers_declare_and_no_more() -> None:
    text = "".join(header.read_text() for header in headers)
    declared = re.findall(r"^(?!typedef|static)\w[^(\n]*?\b(rdmadev_\w+)\(", text, re.MULTILINE)
    one_sided = defined("--dynamic", library("librdmadev.so")) ^ set(declared)
    assert not one_sided, one_sided


def test_cxx_links_to_every_function() -> None:
    need_cxx()
    exported = defined("--dynamic", library("librdmadev.so"))
    Path("all.cpp").write_text("".join([
        *(f"#include <{header.name}>\n" for header in headers),
        *(f"auto use_{name} = {name};\n" for name in exported),
        "int main() {}\n"]))
    run(["c++", "all.cpp", *flags("--cflags", "--libs")])


def test_the_soname_follows_the_version() -> None:
    major, minor, _ = flags("--modversion")[0].split(".")
    soname = f"librdmadev.so.{major}" + (f".{minor}" if major == "0" else "")
    assert f"soname: [{soname}]" in run(["readelf", "-d", library(soname)])[0]


def test_the_archive_takes_no_name_from_an_application() -> None:
    assert not [name for name in defined("--extern-only", library("librdmadev.a"))
                if not name.startswith(("rdmadev_", "rdv_"))]


def test_a_static_link_has_every_driver_and_format() -> None:
    need_static_dpdk()
    run(["cc", f"{examples}/pingpong.c", "-o", "static", *flags("--static", "--cflags", "--libs")])
    assert not re.findall(r"librdmadev|librte_", run(["readelf", "-d", "static"])[0])
    for name in FORMATS:
        assert f"through {name} CQEs" in run(["./static", *eal(), "--", f"soft,cqe={name}"])[0]
    # This refusal lists the drivers.
    static, shared = (run([program, *eal(), "--", "nothing"], 1)[1].rpartition("nothing")[2]
                      for program in ("./static", "rdmadev-pingpong"))
    assert static == shared and "soft" in static, (static, shared)


def test_every_example_builds_from_its_installed_source() -> None:
    assert examples / "daq.c" in examples.iterdir()
    for example in examples.iterdir():
        sources = example.glob("*.c") if example.is_dir() else [example]
        run(["cc", *map(str, sources), "-o", example.stem, *flags("--cflags", "--libs")])
        assert (prefix / f"bin/rdmadev-{example.stem}").exists()


with installed() as prefix:
    headers = sorted((prefix / "include").iterdir())
    examples = prefix / "share/rdmadev/examples"
    run_tests(globals())

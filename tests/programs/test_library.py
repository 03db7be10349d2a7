"""libptxemu as a shared library. tests/library has its calls, and test_install.py its packaging."""

import re
import subprocess
import sys

from conftest import ROOT

HEADER = ROOT / "include/ptxemu.h"


def output_of(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def test_exports_what_the_header_declares(build_dir):
    library = build_dir / "lib/libptxemu.so"
    declared = re.findall(r"^\w.*\b(ptxemu_\w+)\(", HEADER.read_text(), re.MULTILINE)
    exported = output_of("nm", "-D", "--defined-only", "--format=just-symbols", library).split()
    versions = dict.fromkeys(declared, "PTXEMU_1") | {"ptxemu_kernel_parameter": "PTXEMU_1.1"}
    assert set(exported) == {*versions.values(), *map("@@".join, versions.items())}
    assert "Library soname: [libptxemu.so.1]" in output_of("readelf", "-d", library)


def test_header_is_plain_c_and_documented():
    output_of("cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", HEADER)
    page = (ROOT / "docs/library.md").read_text()
    names = re.findall(r"\b(ptxemu_\w+)\(|\b(PTXEMU_\w+) =", HEADER.read_text())
    assert [name for name in map("".join, names) if name not in page] == []


def test_python_example(ptxemu, build_dir):
    example = ROOT / "examples/library/saxpy.py"
    outcome = ptxemu(
        example, command=sys.executable, env={"PYTHONPATH": str(build_dir / "lib/python3/dist-packages")}
    )
    assert (outcome.status, outcome.stderr) == (0, "")
    assert "agrees with NumPy: True" in outcome.stdout
    assert "0 bytes past the end of a 4000-byte buffer (argument 3)" in outcome.stdout


def test_beside_the_runtime(build, run, build_dir):
    folder = str(build_dir / "lib")
    program = build("launch/beside_runtime.cu", f"-I{HEADER.parent}", f"-L{folder}", "-lptxemu")
    outcome = run(program, env={"LD_LIBRARY_PATH": folder})
    assert (outcome.status, outcome.stdout, outcome.findings) == (0, "42 43, a mix-up gives 1\n", [])

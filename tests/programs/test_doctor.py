"""`ptxemu doctor` foresees what a run would say."""

import shutil
import subprocess

import pytest
from debugging import expect_in_order
from test_runtime_linking import PLUGIN

GAPS = """.version 8.0
.target sm_75
.address_size 64
.extern .func elsewhere();
.visible .entry odd()
{
    .reg .pred %p;
    @%p frobnicate.b32;
    call elsewhere;
    ret;
}
"""


def compile_c(folder, name, source, *flags):
    subprocess.run(
        ["cc", "-w", "-xc", "-", "-xnone", *flags, "-o", name],
        input=source,
        text=True,
        cwd=folder,
        check=True,
    )
    return f"./{name}"


def expect(outcome, status, *parts):
    assert outcome.status == status, outcome.stdout + outcome.stderr
    expect_in_order(outcome.stdout, *parts, "cannot run on" if status else "can run on")


def test_sound_program(build, ptxemu):
    outcome = ptxemu("doctor", build(PLUGIN, "-lineinfo"))
    expect(outcome, 0, "static CUDA runtime", "has PTX for")
    assert "warning" not in outcome.stdout


def test_program_without_lines(build, ptxemu):
    expect(ptxemu("doctor", build(PLUGIN, "-cudart", "shared")), 0, "shared CUDA runtime", "-lineinfo")


def test_program_without_ptx(build, ptxemu):
    program = build(PLUGIN, "-gencode", "arch=compute_90,code=sm_90")
    expect(ptxemu("doctor", program), 1, "no PTX", "code=compute_90")


def test_ptx_for_a_later_card(build, ptxemu):
    code = build(PLUGIN, "-ptx", "-arch=sm_90", suffix=".ptx")
    expect(ptxemu("doctor", "--gpu", "t4", code), 1, "--gpu h100 can run it")
    expect(ptxemu("doctor", "--gpu", "t4", "--allow-newer-ptx", code), 0)


def test_stripped_runtime(build, ptxemu, tmp_path):
    program = tmp_path / "stripped"
    subprocess.run(["strip", build(PLUGIN, "-lineinfo"), "-o", program], check=True)
    expect(ptxemu("doctor", program), 0, "static CUDA runtime, which ptxemu can replace")
    program.write_bytes(program.read_bytes().replace(b"__cudaInitModule", b"__cudaInitMoDULE"))
    expect(ptxemu("doctor", program), 1, "stripped", "-cudart shared")


def test_unsupported_instructions_and_functions(ptxemu, tmp_path):
    (tmp_path / "gaps.ptx").write_text(GAPS)
    outcome = ptxemu("doctor", "gaps.ptx")
    expect(outcome, 1, "unsupported instruction 'frobnicate.b32'", "in odd at gaps.ptx:8")
    expect(outcome, 1, "'elsewhere' is defined in no module", "gaps.ptx:9")


def test_unsupported_calls(build_dir, ptxemu, tmp_path):
    source = 'int main(void) { creat("ran", 0600); return cuInit(0) + cuGraphicsMapResources(); }'
    driver = build_dir / "lib" / "ptxemu" / "libcuda.so.1"
    program = compile_c(tmp_path, "app", source, "-std=gnu89", driver, "-Wl,--allow-shlib-undefined")
    expect(ptxemu("doctor", program), 0, "driver API", "not supported: cuGraphicsMapResources\n")
    assert not (tmp_path / "ran").exists()


def test_libraries(ptxemu, tmp_path):
    compile_c(
        tmp_path, "libcudnn.so.9", "int start(void) { return 0; }", "-shared", "-Wl,-soname,libcudnn.so.9"
    )
    program = compile_c(
        tmp_path, "app", "int start(void); int main(void) { return start(); }", "libcudnn.so.9"
    )
    expect(ptxemu("doctor", program, env={"LD_LIBRARY_PATH": str(tmp_path)}), 1, "cuDNN, a closed library")
    compile_c(tmp_path, "libgone.so", "int start(void) { return 0; }", "-shared", "-Wl,-soname,libgone.so")
    program = compile_c(tmp_path, "app", "int start(void); int main(void) { return start(); }", "libgone.so")
    expect(ptxemu("doctor", program), 1, "libgone.so, which cannot be found")


def test_program_that_links_nvml(build_dir, ptxemu, tmp_path):
    source = "int nvmlInit_v2(void); int main(void) { return nvmlInit_v2(); }"
    program = compile_c(tmp_path, "app", source, f"-L{build_dir}/lib/ptxemu", "-lnvidia-ml")
    assert ptxemu("doctor", program).status == ptxemu("run", program).status == 0


def test_static_program(ptxemu, tmp_path):
    program = compile_c(tmp_path, "app", "int main(void) { return 0; }", "-static")
    expect(ptxemu("doctor", program), 1, "without -static")


def test_program_that_is_cut_short(build, ptxemu, tmp_path):
    (tmp_path / "short").write_bytes(build(PLUGIN, "-lineinfo").read_bytes()[:100_000])
    expect(ptxemu("doctor", "./short"), 1, "may be damaged")


def test_programs_that_tell_nothing(ptxemu, tmp_path):
    expect(ptxemu("doctor", shutil.which("true")), 0, "no sign of using CUDA")
    (tmp_path / "start.sh").write_text("#!/bin/sh\n./app\n")
    expect(ptxemu("doctor", "start.sh"), 0, "is a script")


def test_python_script_that_lacks_a_package(ptxemu, tmp_path):
    subprocess.run(["python3", "-m", "venv", "--without-pip", tmp_path / "empty"], check=True)
    (tmp_path / "app").write_text(f"#!{tmp_path}/empty/bin/python\nimport cupy\n")
    expect(ptxemu("doctor", "./app"), 1, "empty/bin/python", "imports cupy, which this Python lacks")
    expect(ptxemu("doctor", "empty/bin/python", "-I"), 0, "with -I", "none of Numba")


@pytest.mark.parametrize(
    ("module", "version", "variables", "status", "words"),
    [
        ("torch", "__version__, cuda = '2.16.0', '13.2'", {}, 0, "operators will run on the CPU"),
        ("torch", "__version__, cuda = '2.1.0', '12.1'", {}, 0, "PyTorch 2.1 is not among the tested"),
        ("torch", "__version__, cuda = '2.16.0+cpu', None", {}, 1, "built without CUDA"),
        ("jax", "", {}, 1, "pip install 'jax[cuda13]'"),
        ("warp", "", {}, 0, "Warp is installed"),
        ("taichi", "", {"TI_ARCH": "x64"}, 1, "unset TI_ARCH"),
    ],
)
def test_python_frameworks(ptxemu, tmp_path, module, version, variables, status, words):
    (tmp_path / module).mkdir()
    (tmp_path / module / "__init__.py").write_text("raise SystemExit('imported')")
    (tmp_path / module / "version.py").write_text(version)
    (tmp_path / "app.py").write_text(f"import {module}")
    expect(ptxemu("doctor", "app.py", env=variables | {"PYTHONPATH": str(tmp_path)}), status, words)


@pytest.mark.parametrize("words", [[], ["absent"], ["."], ["notes.txt"], ["--gpu", "all", "true"]], ids=str)
def test_wrong_calls(ptxemu, tmp_path, words):
    (tmp_path / "notes.txt").write_text("no kernels here")
    outcome = ptxemu("doctor", *words)
    assert (outcome.status, outcome.stdout) == (2, "")
    assert outcome.stderr.startswith("ptxemu: error: ")

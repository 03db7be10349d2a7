"""The probes, with the emulator standing in for the card; and the recordings of real cards."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from recordings import CHUNK, Recording

ROOT = Path(__file__).resolve().parents[2]
RECORDINGS = ROOT / "validation" / "recordings"
SOME = ["popc.b32", "add.rn.f32", "madc.hi.cc.u32", "cvt.rn.f16.f32", "shfl.sync.bfly", "atom.add.global.u32"]
QUESTIONS = ["cuDeviceGetAttribute(value,10,", "kernel.stop", "cuMemFree_v2(buffer)", "cudaSetDevice"]
SUCCEEDING = """cuInit cuGetErrorName cuDeviceGet cuDeviceGetName cuDevicePrimaryCtxRetain cuCtxSetCurrent
cuModuleLoadDataEx cuModuleUnload cuModuleGetFunction cuMemAlloc_v2 cuMemFree_v2
cuMemcpyHtoD_v2 cuMemcpyDtoH_v2"""
FAULTY_DRIVER = (
    "".join(f"int {name}() {{ return 0; }}\n" for name in SUCCEEDING.split())
    + """
static int fault;
int cuLaunchKernel() { fault = 700; return 0; }
int cuCtxSynchronize() { return fault; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuDeviceGetAttribute(int *value, int which) { *value = which == 75 ? 8 : 0; return 0; }
"""
)


@pytest.fixture
def probe(ptxemu, build_dir):
    return lambda *words: ptxemu("run", build_dir / "bin" / "ptxemu-probe", *words)


@pytest.fixture
def record(probe, tmp_path):
    def record_probes(*wanted):
        outcome = probe("record", "out", "300", *wanted)
        assert "recording the emulator, standing in for" in outcome.stdout, outcome
        return tmp_path / "out" / "probes-1.rec"

    return record_probes


def test_probes_agree_with_themselves(record, ptxemu):
    outcome = ptxemu("diff", record(*SOME))
    launches, identical = re.search(r"(\d+) launches: (\d+) identical", outcome.stdout).groups()
    assert outcome.status == 0 and launches == identical and int(launches) > len(SOME)


@pytest.mark.parametrize(
    ("gpu", "wanted"),
    [
        ("b200", ["tcgen05.shift", "::2.kind::mxf4.", "16x256b.x1.b32", "gather:", "cvt.rs.satfinite"]),
        ("rtx5090", ["mxf4nvf4"]),
    ],
)
def test_blackwells_probes_finish(ptxemu, build_dir, gpu, wanted):
    outcome = ptxemu("run", "--gpu", gpu, build_dir / "bin" / "ptxemu-probe", "record", "out", "300", *wanted)
    assert outcome.status == 0 and "probes, of which 0 did not finish" in outcome.stdout, outcome


def test_one_bit_of_a_result_is_located(record, ptxemu, tmp_path):
    recording = Recording(record("float: add.rn.f32"))
    recording.flip(1, 0, 4 * 66)  # the third edge case of each source: 1 + 1
    outcome = ptxemu("diff", "--ulps", "5", recording.write(tmp_path / "planted.rec"))
    assert outcome.status == 1 and "differs: launch 1, float: add.rn.f32" in outcome.stdout
    assert "element 66 (f32)" in outcome.stdout and "emulated 2 (0x40000000): 1 ulp apart" in outcome.stdout
    assert "from argument 2: 1 (0x3f800000)" in outcome.stdout and "thread (66,0,0)" in outcome.stdout


def rebuild_with_wrong_popc(build_dir, folder):
    """Links the command again, with the lowest bit of popc's plain handler flipped."""

    def commands_of(target):
        words = ["ninja", "-C", build_dir, "-t", "commands", "-s", target]
        return subprocess.run(words, capture_output=True, text=True, check=True).stdout

    source = ROOT / "emu" / "isa" / "scalar" / "bits.c"
    wrong = folder / "bits.c"
    wrong.write_text(re.sub(r"(__builtin_popcountll\([^;]*\));", r"(\1) ^ 1;", source.read_text()))
    assert wrong.read_text() != source.read_text()
    compiler = shlex.split(commands_of("emu/CMakeFiles/ptxemu_emu.dir/isa/scalar/bits.c.o"))
    subprocess.run(
        [*compiler[: compiler.index("-MD")], "-w", "-c", wrong, "-o", folder / "bits.o"], check=True
    )
    link = commands_of("bin/ptxemu").replace("-o bin/ptxemu", f"{folder}/bits.o -o {folder}/ptxemu")
    subprocess.run(re.sub(r"-Wl,--dependency-file=\S+", "", link), shell=True, cwd=build_dir, check=True)
    return folder / "ptxemu"


def test_one_bit_of_a_handler_is_located(record, ptxemu, build_dir, tmp_path):
    if not (build_dir / "build.ninja").exists():
        pytest.skip("needs a Ninja build, to take the compiler's commands from")
    path, wrong = record("popc.b32", "clz.b32"), rebuild_with_wrong_popc(build_dir, tmp_path)
    outcome = ptxemu("diff", path, command=wrong, env={"PTXEMU_INTERNAL_PATH": "plain"})
    assert outcome.status == 1 and "1 identical, 1 different" in outcome.stdout
    assert "integer: popc.b32" in outcome.stdout
    assert "recorded 0 (0x00000000), emulated 1 (0x00000001)" in outcome.stdout


def test_questions_survive_a_fault_and_are_asked_again(record, probe, tmp_path):
    path = record(*QUESTIONS, "vote.sync.ballot", "tex.2d.v4.u32")
    recording = Recording(path)
    facts = recording.facts()
    assert facts["cuDeviceGetAttribute(value,10,0)"] == "0, value 32"
    assert facts["cuMemFree_v2(buffer) cuMemFree_v2(buffer)"] == "0 1"
    assert [answer for question, answer in facts.items() if "kernel.stop" in question] == ["0 719 719"]
    assert re.search(r"^(\d+) of \1 agree", probe("check", path).stdout, re.MULTILINE)
    recording.replace(b"0, value 32", b"0, value 64")
    outcome = probe("check", recording.write(tmp_path / "planted.rec"))
    assert "recorded 0, value 64; now 0, value 32" in outcome.stdout


def test_questions_about_objects_can_all_be_put(probe, tmp_path):
    outcome = probe("record", "out", "300", "cuGraph", "Capture", "Pool", "cuCtxCreate", "cublas", "cufft")
    assert not re.search("^question: ", outcome.stdout, re.MULTILINE), outcome.stdout
    facts = Recording(tmp_path / "out" / "probes-1.rec").facts()
    assert len(facts) > 70
    # The reference: a wait on a stream in capture is unsupported (900), and invalidates the capture (901).
    assert [answer for question, answer in facts.items() if "cuStreamQuery(*a) cuStreamEnd" in question] == [
        "0 0 900 901"
    ]


def test_assumptions_are_probed(record, ptxemu):
    outcome = ptxemu("diff", record("fusion:", "assumed: st", "assumed: div", "assumed: sin"))
    launches, identical = re.search(r"(\d+) launches: (\d+) identical", outcome.stdout).groups()
    assert launches == identical and int(launches) > 90


def test_a_tensor_map_is_acquired_before_it_is_used(record):
    [ptx] = [chunk for chunk in Recording(record("tensor.3d")).of_kind(CHUNK) if b".entry" in chunk]
    assert ptx.count(b"fence.proxy.tensormap::generic.acquire") == ptx.count(b".entry") > 0


def test_faults_are_capped(ptxemu, build_dir, tmp_path):
    """Under a driver whose every kernel faults."""
    (tmp_path / "faulty.c").write_text(FAULTY_DRIVER)
    subprocess.run(["cc", "-shared", "-fPIC", "faulty.c", "-o", "libcuda.so.1"], cwd=tmp_path, check=True)
    probe, variables = build_dir / "bin" / "ptxemu-probe", {"LD_LIBRARY_PATH": str(tmp_path)}
    outcome = ptxemu("record", "one", "300", "integer: lop3.b32", command=probe, env=variables)
    assert "2 probes, of which 2 did not finish" in outcome.stdout and "left out: 1 of" in outcome.stdout
    outcome = ptxemu("record", "many", "300", "integer: m", command=probe, env=variables)
    assert "12 probes, of which 12 did not finish" in outcome.stdout


def test_cases_are_tabled(ptxemu, tmp_path):
    """With a sanitizer that finds something only as racecheck."""
    sanitizer = tmp_path / "compute-sanitizer"
    sanitizer.write_text(
        '#!/bin/sh\n[ "$2" = racecheck ] && echo "========= RACECHECK SUMMARY: 2 hazards" && exit\n'
        'echo "========= ERROR SUMMARY: 0 errors"\n'
    )
    sanitizer.chmod(0o755)
    (tmp_path / "bug.cu").write_text("int main() {\n#ifndef FIXED\nreturn 1; // FINDING: race\n#endif\n}\n")
    words = ["run", ROOT / "validation" / "cases", "out", "bug.cu"]
    ptxemu(*words, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    table = (tmp_path / "out" / "cases.md").read_text()
    assert "| `bug` | race | passes | fails | missed | found | missed | missed |" in table
    assert "not a real card" in table and "finds 1 of the 1" in table


def test_the_script_builds_alone_and_records(ptxemu, tmp_path):
    outcome = ptxemu("run", ROOT / "validation" / "record", "out", "brev.b32")
    assert "1 probes, of which 0 did not finish" in outcome.stdout, outcome
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["log.txt", "probes-1.rec"]


def test_recording_stops_when_the_time_is_up(probe, ptxemu):
    assert "the time is up" in probe("record", "out", "0", "brev").stdout
    assert "0 launches" in ptxemu("diff", "out/probes-1.rec").stdout


def test_our_declarations_match_the_toolkits(build):
    assert build("validation/declarations.cu", "-c", "-I", ROOT, suffix=".o").exists()


def test_acceptance_is_compared_with_ptxas(probe):
    outcome = probe("acceptance", "integer: popc.", "integer: bfind.")
    assert re.search(
        r"both accept 10, both refuse \d+, only ptxas accepts 0, only ptxemu accepts 0", outcome.stdout
    )


def test_the_status_page_is_current(build_dir):
    words = [ROOT / "validation" / "status", build_dir]
    page = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    assert page == (ROOT / "docs" / "validation-status.md").read_text(), "run validation/status again"


def test_real_cards(ptxemu, probe):
    """Each folder has a differences.txt, whose lines are `START OF A PROBE'S NAME => its cause`."""
    paths = sorted(RECORDINGS.glob("*/*.rec"))
    if not paths:
        pytest.skip("no card has been recorded yet")
    for path in paths:
        listed = tuple(
            line.split(" => ")[0]
            for line in (path.parent / "differences.txt").read_text().splitlines()
            if " => " in line
        )
        replayed = ptxemu("diff", path)
        assert replayed.status in (0, 1) and "not a real card" not in replayed.stdout
        found = re.findall(
            r"^(?:differs|cannot run): (?:launch \d+, )?(.*)",
            replayed.stdout + probe("check", path).stdout,
            re.MULTILINE,
        )
        assert [name for name in found if not name.startswith(listed)] == []

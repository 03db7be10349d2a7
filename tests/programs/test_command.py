"""The `ptxemu` command: options, exit statuses, signals, and programs that it cannot run."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import CARD_UNUSED

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def refused(outcome, *words):
    assert (outcome.status, outcome.stdout) == (2, ""), outcome.stderr
    assert all(word in outcome.stderr for word in ["ptxemu: error: ", *words]), outcome.stderr


def script(folder, text):
    path = folder / "local-job"
    path.write_text(text)
    path.chmod(0o755)
    return path


def test_help_and_version(ptxemu):
    assert re.fullmatch(r"ptxemu \d+\.\d+\.\d+\n", ptxemu("--version").stdout)
    assert all(f"  {name} " in ptxemu("--help").stdout for name in ["run", "limits", "gpus"])
    assert ptxemu().status == 2
    listed = re.findall(r"^  (--[a-z-]+)", ptxemu("run", "--help").stdout, re.MULTILINE)
    manual = (EXAMPLES.parent / "docs" / "command.md").read_text()
    assert listed == re.findall(r"^\| `(--[a-z-]+)", manual, re.MULTILINE)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("frobnicate", "unknown command 'frobnicate'"),
        ("./app", "ptxemu run ./app"),
        ("run", "no program"),
        ("run --wokers 2 true", "unknown option '--wokers'; did you mean '--workers'?"),
        ("run --verbose=2 true", "unknown option '--verbose'; see --help"),
        ("run --report --profile true", "--report needs a value"),
        ("run --html /bin/true true", "would overwrite '/bin/true'"),
        ("run --w 2 true", "unknown option '--w'; did you mean '--workers'?"),
        ("run -gpu t4 true", "unknown option '-gpu'; did you mean '--gpu'?"),
        ("run --grid 1 true", "unknown option '--grid'"),
        ("run --report -- true", "--report needs a value"),
        ("run --report= true", "--report: the value is empty"),
        ("run --profile=yes true", "--profile: 'yes' is neither 0 nor 1"),
        ("run -- --profile", "cannot run '--profile'"),
        ("gpus --json=1", "--json takes no value"),
        ("record -output run.rec true", "unknown option '-output'"),
        ("record --o run.rec true", "unknown option '--o'"),
        ("record true", "no file to record to"),
        ("debug -x /dev/null -x /dev/null true", "-x takes one file"),
        ("debug --seed x true", "--seed: 'x' is not a whole number"),
        ("debug -- launch", "cannot run 'launch'"),
        ("diff a.rec --launch 0", "--launch: '0' is not a whole number from 1"),
        ("run --workers", "--workers needs a value"),
        ("run --workers 0 true", "--workers: '0' is not a whole number from 1"),
        ("run --gpu h1000 true", "h1000"),
        ("run --gpu t4,a100 true", "one card"),
        ("run --check memory,races true", "unknown check 'races'"),
        ("run --gdb :http true", "--gdb: 'http' is not a whole number"),
        ("run no-such-program", "no such program"),
        ("run ./missing", "No such file"),
        ("run missing.cu", "cannot read 'missing.cu'"),
        ("run /", "is a folder"),
        ("run --report missing/report.json echo ran", "cannot write the report 'missing/report.json'"),
    ],
)
def test_wrong_call(ptxemu, words, message):
    refused(ptxemu(*words.split()), message)


def test_flags_become_variables_and_override_them(ptxemu):
    variables = ["PTXEMU_WORKERS", "PTXEMU_SEED", "PTXEMU_GPU", "PTXEMU_ALLOW_NEWER_PTX"]
    flags = ["--workers=3", "--seed", "7", "--allow-newer-ptx", "--"]
    outcome = ptxemu("run", *flags, "printenv", *variables, env={"PTXEMU_SEED": "bad", "PTXEMU_GPU": "t4"})
    assert outcome.stdout.split() == ["3", "7", "t4", "1"]
    refused(ptxemu("run", "true", env={"PTXEMU_SEED": "bad"}), "PTXEMU_SEED: 'bad'")
    assert ptxemu("gpus", env={"PTXEMU_SEED": "bad"}).status == 0
    outcome = ptxemu("run", "--profile=0", "printenv", "PTXEMU_PROFILE", env={"PTXEMU_PROFILE": "1"})
    assert (outcome.stdout, outcome.stderr) == ("0\n", CARD_UNUSED)


def test_program_keeps_its_arguments_streams_and_status(run):
    outcome = run("sh", "-c", 'cat; echo "$@" >&2; exit 7', "sh", "--help", "a  b", stdin="input")
    assert (outcome.status, outcome.stdout, outcome.stderr, outcome.findings) == (
        7,
        "input",
        "--help a  b\n" + CARD_UNUSED,
        [],
    )


def test_crash_is_passed_on_after_the_report(run):
    outcome = run("sh", "-c", "kill -KILL $$")
    assert (outcome.status, [error["kind"] for error in outcome.errors]) == (-signal.SIGKILL, ["incomplete"])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_signal_is_forwarded(build_dir, environment, tmp_path, number):
    program = f"trap 'exit 42' {number.name[3:]}; echo ready; read line"
    words = [build_dir / "bin/ptxemu", "run", "--report", tmp_path / "report.json", "sh", "-c", program]

    def undo_ignoring():  # as under nohup, or in a shell's background job
        signal.signal(number, signal.SIG_DFL)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(words, env=environment, preexec_fn=undo_ignoring, **pipes) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(number)
        assert process.wait(60) == 42
    assert json.loads((tmp_path / "report.json").read_text()) == {
        "version": 1,
        "findings": [],
        "card_unused": True,
        "status": 42,
    }


def test_users_preload_is_kept(run):
    assert "libm.so.6" in run("printenv", "LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6"}).stdout.split(":")


def test_report_on_stdout_follows_the_programs_output(ptxemu):
    first, report = ptxemu("run", "--report", "/dev/stdout", "echo", "output").stdout.split("\n", 1)
    assert (first, json.loads(report)["findings"]) == ("output", [])


def test_report_that_cannot_be_finished_fails_the_run(ptxemu):
    outcome = ptxemu("run", "--report", "/dev/full", "true")
    assert outcome.status == 1 and "No space left" in outcome.stderr


def test_report_never_replaces_the_program(ptxemu, tmp_path):
    path = script(tmp_path, "#!/bin/sh\n")
    refused(ptxemu("run", "--report", path.name, path), "would overwrite")
    assert path.read_text() == "#!/bin/sh\n"


def test_no_temporary_files_are_left(run, tmp_path):
    folder = tmp_path / "temporary"
    folder.mkdir()
    assert run("sh", "-c", "ls $TMPDIR; kill $$", env={"TMPDIR": str(folder)}).stdout.startswith("ptxemu-")
    assert not list(folder.iterdir())


def test_scripts(run, tmp_path):
    path = script(tmp_path, "#!/bin/sh\necho $1\n")
    assert run(path.name, "hello").stdout == "hello\n"
    refused(run(script(tmp_path, "#!/no/such/shell\n")), "interpreter")
    path.chmod(0o644)
    refused(run(path), "not executable")


def test_programs_that_take_no_preload(run, tmp_path):
    source, static = tmp_path / "main.c", tmp_path / "static"
    source.write_text("int main(void) { return 0; }\n")
    subprocess.run(["cc", "-static", source, "-o", static], check=True)
    refused(run(static), "statically linked", "-static")

    image = Path(shutil.which("true")).read_bytes()
    sparc = (43).to_bytes(2, "little")
    static.write_bytes(image[:18] + sparc + image[20:])
    refused(run(static), "another kind of processor")
    static.write_bytes(image[:70])
    refused(run(static), "damaged")


def test_source_is_compiled_with_lines_for_both_sides(run, tmp_path):
    shutil.copy(EXAMPLES / "transpose.cu", tmp_path / "my kernel.cu")
    outcome = run("my kernel.cu")
    assert [error["kind"] for error in outcome.errors] == ["out-of-bounds"]
    assert re.search(r"  at my kernel.cu:\d+\n.*allocated at my kernel.cu:\d+", outcome.stderr, re.DOTALL)
    assert sorted(os.listdir(tmp_path)) == ["my kernel.cu", "report.json"]


def test_source_is_compiled_for_the_card(run, tmp_path):
    (tmp_path / "arch.cu").write_text(
        "#include <cstdio>\n"
        '__global__ void show() {\n#ifdef __CUDA_ARCH__\nprintf("%d", __CUDA_ARCH__);\n#endif\n}\n'
        "int main() { show<<<1, 1>>>(); return cudaDeviceSynchronize(); }\n"
    )
    assert run("arch.cu", options=["--gpu", "a100"]).stdout == "800"


def test_source_that_does_not_compile(run, tmp_path):
    (tmp_path / "broken.cu").write_text("int main() { return undeclared; }\n")
    refused(run("broken.cu"), "undeclared", "could not compile")


def test_gdb_gets_the_options_that_are_not_ours(ptxemu, environment, tmp_path):
    (tmp_path / "k.ptx").write_text(".version 7.0\n.target sm_75\n.address_size 64\n.entry k() { ret; }\n")
    (tmp_path / "gdb").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "gdb").chmod(0o755)
    theirs = ["-ex", "--gpu", "--se=x", "-d", "launch", "-help", "--w"]
    launch = ["launch", "k.ptx", "k", "--grid=1", "--block=1"]
    path = {"PATH": f"{tmp_path}:{environment['PATH']}"}
    outcome = ptxemu("gdb", *theirs[:3], "--gpu", "t4", *theirs[3:], *launch, env=path)
    assert outcome.stdout.split()[-len(theirs) :] == theirs, outcome.stderr

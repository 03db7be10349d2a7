"""A run that was not clean never looks clean, and one mistake is told once."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest
from conftest import CARD_UNUSED, HANG_S

NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user or its root")


@pytest.fixture(scope="module")
def program(build):
    return build("reports/verdict.cu", "-lineinfo", "-g")


def kinds(findings):
    return [finding["kind"] for finding in findings]


def invocations(path):
    return json.loads(path.read_text())["runs"][0]["invocations"]


# Errors reach the command


@pytest.mark.parametrize(
    "how",
    [
        *["full_disk", "no_descriptors", "closed_descriptors", "no_environment"],
        *[pytest.param(how, marks=as_root) for how in ["other_user", "other_root"]],
    ],
)
def test_error_is_kept_whatever_the_program_does_to_itself(run, program, how):
    outcome = run(program, how)
    assert (outcome.status, kinds(outcome.errors)) == (1, ["out-of-bounds"]), outcome.stderr


def test_error_and_suppressions_outlive_the_temporary_folder(run, program, tmp_path):
    (tmp_path / "known.supp").write_text("version 1\nout-of-bounds kernel=clear\n")
    script = 'rm -r known.supp "$TMPDIR"/ptxemu-*; "$0" wrong; "$0" two_calls'
    outcome = run(
        "sh", "-c", script, program, options=["--suppress=known.supp"], env={"TMPDIR": str(tmp_path)}
    )
    assert (outcome.status, len(outcome.errors)) == (1, 2) and "1 finding suppressed" in outcome.stderr


@pytest.mark.parametrize(
    ("how", "kind"),
    [
        ("close_fds=True", "out-of-bounds"),
        ("env={'LD_PRELOAD': os.environ['LD_PRELOAD']}", "out-of-bounds"),
        pytest.param(f"close_fds=False, user={NOBODY}", "out-of-bounds", marks=as_root),
        pytest.param(f"close_fds=True, user={NOBODY}", "incomplete", marks=as_root),
    ],
)
def test_error_is_kept_however_the_child_is_started(run, program, how, kind):
    script = f"import os, subprocess, sys; subprocess.run(sys.argv[1:], cwd='/', {how})"
    outcome = run(sys.executable, "-c", script, program, "wrong")
    if "PermissionError" in outcome.stderr:
        pytest.skip("the build is out of another user's reach")
    assert (outcome.status, kinds(outcome.errors)) == (1, [kind]), outcome.stderr


@pytest.mark.parametrize(("scenario", "status"), [("right", 0), ("wrong", 1)])
def test_verdict_when_the_command_can_write_nothing(ptxemu, build_dir, program, scenario, status):
    words = [build_dir / "bin/ptxemu", "run", program, scenario]
    assert ptxemu("-c", 'ulimit -f 0; exec "$@"', "sh", *words, command="sh").status == status


def test_output_that_cannot_be_printed_fails_the_command(ptxemu, build_dir):
    outcome = ptxemu("-c", '"$0" gpus >/dev/full', build_dir / "bin/ptxemu", command="sh")
    assert outcome.status == 1 and "cannot write the output" in outcome.stderr


def test_closed_stderr_does_not_spoil_the_report(ptxemu, build_dir, program, tmp_path):
    script = '"$0" run --report r.json "$1" wrong <&- >&- 2>&-'
    assert ptxemu("-c", script, build_dir / "bin/ptxemu", program, command="sh").status == 1
    assert kinds(json.loads((tmp_path / "r.json").read_text())["findings"]) == ["out-of-bounds"]


def test_profile_that_is_lost_fails_the_run(run, program):
    outcome = run("sh", "-c", 'trap "" XFSZ; ulimit -f 0; exec "$0" right', program, options=["--profile"])
    assert (outcome.status, kinds(outcome.errors)) == (1, ["incomplete"])


# Runs that do not end well


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["./missing"], 2),
        (["--gpu", "h1000", "true"], 2),
        (["--suppress", "missing", "true"], 2),
        (["sh", "-c", "./missing"], 127),
        (["sh", "-c", "kill $$"], -signal.SIGTERM),
        (["sh", "-c", "sh -c 'kill $$'; exit $?"], 128 + signal.SIGTERM),
        (["sh", "-c", "kill -KILL $PPID; exec sleep 60"], -signal.SIGKILL),
    ],
)
def test_unfinished_run_says_so_in_every_output(ptxemu, tmp_path, words, status):
    outputs = ["run", "--report=r.json", "--sarif=s.sarif", "--html=p.html"]
    assert ptxemu(*outputs, "true").status == 0
    assert invocations(tmp_path / "s.sarif") == [{"commandLine": "true", "executionSuccessful": True}]
    assert ptxemu(*outputs, *words, env={"TMPDIR": str(tmp_path)}).status == status
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["incomplete"] and kinds(report["findings"]) == ["incomplete"]
    (invocation,) = invocations(tmp_path / "s.sarif")
    assert not invocation["executionSuccessful"] and invocation["toolExecutionNotifications"]
    assert "The run is incomplete" in (tmp_path / "p.html").read_text()


def test_killed_run_leaves_its_mark_in_a_shared_log(ptxemu, tmp_path):
    for script in ["kill -KILL $PPID", "true"]:
        ptxemu("run", "--sarif=logs/", "sh", "-c", script, env={"TMPDIR": str(tmp_path)})
    assert [run["executionSuccessful"] for run in invocations(tmp_path / "logs/ptxemu.sarif")] == [
        False,
        True,
    ]


def test_killed_process_without_the_command(ptxemu, program, tmp_path):
    preload = ptxemu("run", "printenv", "LD_PRELOAD").stdout.strip()
    ptxemu("killed", command=program, env={"LD_PRELOAD": preload, "PTXEMU_REPORT": "r.json"})
    assert kinds(json.loads((tmp_path / "r.json").read_text())["findings"]) == ["out-of-bounds", "incomplete"]


# Processes that outlive the program


def test_background_job_is_waited_for(run, program):
    outcome = run("sh", "-c", '(while kill -0 $$; do :; done 2>/dev/null; "$0" wrong) &', program)
    assert (outcome.status, kinds(outcome.findings)) == (1, ["out-of-bounds"])


def test_lingering_processes_are_errors_unless_daemons_without_cuda(run, program, tmp_path):
    """Each says when it is ready. The signal at the end shortens the wait for them."""
    os.mkfifo(tmp_path / "gate")
    script = """
        wait_at_gate='echo ready; exec >/dev/null 2>&1; exec "$0" gate'
        : $(sh -c "$wait_at_gate" cat &) $(setsid sh -c "$wait_at_gate" tac &)
        : $(setsid "$0" lingers gate &) $(setsid "$0" lingers_before_cuda gate &)
        kill $$"""
    with open(tmp_path / "gate", "r+b", buffering=0):
        outcome = run("sh", "-c", script, program)
    found = [(f["severity"], re.findall(r"(\w+)\S* \(process", f["detail"])) for f in outcome.findings[1:]]
    assert found == [("error", ["verdict", "verdict"]), ("error", ["cat"]), ("warning", ["tac"])]


def test_job_that_has_yet_to_start_a_cuda_program_fails_the_run(run, program, tmp_path):
    os.mkfifo(tmp_path / "gate")
    with open(tmp_path / "gate", "r+b", buffering=0):
        outcome = run("sh", "-c", '(cat gate; "$0" wrong) >/dev/null 2>&1 &', program)
    assert (outcome.status, kinds(outcome.errors)) == (1, ["incomplete"])


def test_daemon_that_never_uses_cuda_does_not_fail_the_run(run, program, tmp_path):
    os.mkfifo(tmp_path / "gate")
    with open(tmp_path / "gate", "r+b", buffering=0):
        outcome = run("sh", "-c", 'setsid cat gate >/dev/null 2>&1 & "$0" right', program)
    assert (outcome.status, outcome.errors, kinds(outcome.warnings)) == (0, [], ["incomplete"])


def test_helper_that_ends_with_the_program_is_no_finding(run):
    script = "import multiprocessing as m\nwith m.get_context('forkserver').Pool(1) as pool: pool.apply(int)"
    outcome = run(sys.executable, "-c", script)
    assert (outcome.status, outcome.stderr) == (0, CARD_UNUSED)


def test_child_from_before_the_run_is_not_waited_for(build_dir, environment):
    words = ["bash", "-c", 'exec "$0" run true 2> >(cat)', build_dir / "bin/ptxemu"]
    done = subprocess.run(words, env=environment, capture_output=True, timeout=HANG_S, check=True)
    assert done.stdout.decode() == CARD_UNUSED


# One mistake, told once


def test_unrolled_copies_instances_and_processes_are_one_finding(run, program):
    outcome = run("sh", "-c", '"$0" unrolled; "$0" unrolled', program, options=["--keep-going"])
    assert [error["count"] for error in outcome.errors] == [8 * 3 * 2, 3 * 2]
    assert outcome.stderr.count("ptxemu: error") == 2
    assert "ptxemu: 48 times in all: out-of-bounds at " in outcome.stderr


def test_each_captured_stderr_gets_the_message(run, program):
    script = '"$0" wrong 2>/dev/null; "$0" wrong 2>log; "$0" wrong 2>log; cat log; "$0" wrong'
    outcome = run("sh", "-c", script, program)
    assert (outcome.stdout.count("ptxemu: error"), outcome.stderr.count("ptxemu: error")) == (1, 1)
    assert [error["count"] for error in outcome.errors] == [4]


def test_calls_without_line_information_stay_distinct(build, run):
    outcome = run(build("reports/verdict.cu"), "two_calls")
    assert [error["count"] for error in outcome.errors] == [3, 3]

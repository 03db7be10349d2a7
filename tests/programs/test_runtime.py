"""The scenarios in runtime/*.cu, which runtime/scenario.h describes."""

import re
import signal
from dataclasses import dataclass, field, replace
from pathlib import Path
from uuid import UUID

import pytest
from call_coverage import provided_calls
from toolkits import toolkit

FOLDER = Path(__file__).resolve().parent / "runtime"
FLAGS = ("-g", "-lineinfo")


@dataclass
class Scenario:
    source: Path
    name: str
    options: list = field(default_factory=list)
    signal: str = ""
    findings: list = field(default_factory=list)  # (severity, kind, line), with line 0 for any
    exercised: set | None = None  # the calls whose results it checked, once it has run


def read_scenarios(source):
    scenario = None
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if start := re.match(r"SCENARIO\((\w+)\)", line):
            assert line.endswith("{"), f"{source}:{number}: a scenario's body needs lines of its own"
            scenario = Scenario(source, start[1])
        elif scenario and line == "}":
            yield scenario
            scenario = None
        elif scenario:
            scenario.options += "".join(re.findall(r"// OPTIONS: (.*)", line)).split()
            scenario.signal += "".join(re.findall(r"// SIGNAL: (\w+)", line))
            for severity, kind, elsewhere in re.findall(r"(ERROR|WARNING): ([\w-]+)(, elsewhere)?", line):
                scenario.findings.append((severity.lower(), kind, 0 if elsewhere else number))


SCENARIOS = {found.name: found for source in sorted(FOLDER.glob("*.cu")) for found in read_scenarios(source)}


def check(scenario, outcome):
    lines = {line for _, _, line in scenario.findings}
    found = [
        (finding["severity"], finding["kind"], finding["line"] if finding.get("line") in lines else 0)
        for finding in outcome.findings
    ]
    # A race is reported at whichever access comes later, so interleaved streams may meet it on both sides.
    while found.count(("error", "race", 0)) > max(1, scenario.findings.count(("error", "race", 0))):
        found.remove(("error", "race", 0))
    assert sorted(found) == sorted(scenario.findings), outcome.stderr
    if scenario.signal:
        assert outcome.status in (-signal.Signals[scenario.signal], 128 + signal.Signals[scenario.signal])
    else:
        assert "finished\n" in outcome.stdout, outcome.stderr
        assert outcome.status == (1 if outcome.errors else 0), outcome.stderr


def calls_that_worked(expectations):
    """A call that was only ever expected to fail has not been shown to do its job."""
    return {
        re.sub(r"_v\d$", "", name)
        for line in expectations.splitlines()
        for name in re.findall(r"\b(cu(?:da)?[A-Z]\w*)\(", line)
        if "Error" in name or not re.search(r"cudaError[A-Z]|CUDA_ERROR_|!= cudaSuccess", line)
    }


@pytest.fixture
def play(build, run, build_dir, tmp_path):
    # Not every installation of the toolkit has a libcuda to link with.
    driver = (f"-L{build_dir}/lib/ptxemu", "-lcuda", "-Xlinker=--allow-shlib-undefined")

    def play_scenario(name, *flags, compiler="nvcc", env=None, findings=None):
        scenario = SCENARIOS[name]
        program = build(scenario.source, *FLAGS, *flags, *driver, compiler=compiler)
        log = tmp_path / f"{name}.checked"
        log.touch()
        outcome = run(program, name, options=scenario.options, env={"CHECKED": str(log), **(env or {})})
        check(replace(scenario, findings=findings) if findings else scenario, outcome)
        if compiler == "nvcc":
            scenario.exercised = calls_that_worked(log.read_text())
        return outcome

    return play_scenario


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(play, name):
    play(name)


def test_every_provided_call_is_exercised(play):
    for name, scenario in SCENARIOS.items():
        if scenario.exercised is None:
            play(name)
    exercised = set().union(*(scenario.exercised for scenario in SCENARIOS.values()))
    assert sorted(name for name in provided_calls() - exercised if not name.startswith("__")) == []


def test_every_call_of_the_compiler_is_exercised(build, run):
    program = build(FOLDER / "registration.cu", "-cudart", "shared")
    outcome = run(program, env={"LD_DEBUG": "bindings"})
    assert outcome.stdout == "7 + 30 = 37\n" and not outcome.findings
    # The loader binds a function when it is first called.
    called = set(re.findall(rf"file {re.escape(str(program))} .*`(__cuda\w+)'", outcome.stderr))
    assert called == {name for name in provided_calls() if name.startswith("__")}


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name != "endless_kernel_does_not_hang_exit"])
def test_scenario_with_cuda_12(play, name):
    play(name, "-arch=sm_75", compiler=str(toolkit(12).nvcc))


@pytest.mark.parametrize("name", ["stream_zero_follows_the_compiler_flag", "many_host_threads"])
def test_per_thread_default_stream(play, name):
    play(name, "--default-stream", "per-thread", "-cudart", "shared")


def test_kernel_output_comes_at_waits_and_at_exit(play):
    assert play("output_comes_at_waits").stdout == "host 1\nkernel 1\nhost 2\nfinished\nkernel 2\n"


def test_blocking_launches_wait(play):
    outcome = play("output_comes_at_waits", env={"CUDA_LAUNCH_BLOCKING": "1"})
    assert outcome.stdout == "kernel 1\nhost 1\nhost 2\nkernel 2\nfinished\n"


@pytest.fixture
def visible(play):
    """visible(VALUE) gives the first call's error, and a line for each card that the program sees."""

    def with_value(value, warns=False):
        warning = [("warning", "api-error", 0)] if warns else []
        outcome = play("lists_the_visible_devices", env={"CUDA_VISIBLE_DEVICES": value}, findings=warning)
        error, *cards, _ = outcome.stdout.splitlines()
        return error, cards

    return with_value


def test_visible_devices_are_chosen_by_index_or_uuid(visible):
    _, cards = visible("0,1,2,3")
    uuids = [f"GPU-{UUID(card.split()[1])}" for card in cards]
    assert len(set(cards)) == 4
    for value, indices in {
        "3,1": [3, 1],
        "2, 0,": [2, 0],
        "0,2,-1,1": [0, 2],
        "1,4,0": [1],
        "1,none,0": [1],
        f"{uuids[2]},{uuids[0][:12]}": [2, 0],
    }.items():
        assert visible(value) == ("cudaSuccess", [cards[index] for index in indices]), value


@pytest.mark.parametrize(
    ("value", "error", "warns"),
    [
        ("", "cudaErrorNoDevice", False),
        ("-1", "cudaErrorNoDevice", False),
        ("4,0", "cudaErrorNoDevice", True),
        ("GPU-", "cudaErrorNoDevice", True),
        ("1,1", "cudaErrorInvalidDevice", True),
    ],
)
def test_no_device_is_visible(visible, value, error, warns):
    assert visible(value, warns) == (error, [])


def test_missing_call_is_named(play):
    assert "cudaGraphicsUnregisterResource is not supported" in play("missing_call_names_itself").stderr


def test_unnoticed_refusal_names_kernel_and_error(play):
    [error] = play("refusal_that_nobody_reads").errors
    assert error["kernel"].startswith("increment")
    assert "cudaErrorInvalidConfiguration" in error["detail"]

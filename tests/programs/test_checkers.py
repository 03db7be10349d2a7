"""The race, init, numeric, leak and sync checks, on the programs that checkers/twins.h describes."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from removals import KINDS, try_removals
from toolkits import toolkit

FOLDER = Path(__file__).resolve().parent / "checkers"
FLAGS = {
    "threads": ["-arch=compute_75"],
    "memory_model": ["-arch=compute_90"],
    "asynchronous": ["-arch=compute_90", "-lcuda"],
    "handover": ["-arch=compute_75"],
    "hopper": ["-gencode=arch=compute_90a,code=compute_90a"],
    "streams": ["-arch=compute_75"],
    "nested": ["-arch=sm_90", "-gencode=arch=compute_90,code=compute_90", "-rdc=true"],
    "values": ["-arch=compute_75"],
    "definedness": ["-arch=compute_75"],
    "definedness_tiles": ["-gencode=arch=compute_90a,code=compute_90a"],
    "numeric": ["-arch=compute_80"],
    "waits": ["-arch=compute_90"],
    "barriers": ["-gencode=arch=compute_90a,code=compute_90a"],
    "bounds": ["-arch=compute_90"],
    "host": ["-arch=compute_75"],
    "lockstep": ["-arch=compute_60"],
}
ALSO_WITH_DEBUG = (
    "threads",
    "handover",
    "hopper",
    "memory_model",
    "values",
    "waits",
    "barriers",
    "bounds",
    "definedness",
    "definedness_tiles",
    "numeric",
)
RACE_SOURCES = ("threads", "handover", "memory_model", "streams", "nested")


@dataclass
class Scenario:
    source: str
    has_bug: bool
    also_with_debug: bool
    options: list = field(default_factory=list)
    says: str = ""
    warns: bool = False
    needs_debug: bool = False
    marks: set = field(default_factory=set)  # (kind, line)
    may_mark: set = field(default_factory=set)  # those for `*`, which are all of them if it has no others


def read_scenarios(source):
    lines = (FOLDER / f"{source}.cu").read_text().splitlines()
    scenarios, marks, current = {}, {}, None
    for number, line in enumerate(lines, 1):
        if start := re.match(r"(TWINS|SCENARIO)\((\w+)\)", line):
            current = scenarios[start[2]] = Scenario(source, start[1] == "TWINS", source in ALSO_WITH_DEBUG)
            current.options = ["--gpu", "p100"] if source == "lockstep" else []
        comment = line.partition("  // ")[2]
        if comment.startswith("OPTIONS: "):
            current.options += comment.split()[1:]
        elif comment.startswith("SAYS: "):
            current.says = comment.removeprefix("SAYS: ")
        elif comment == "NOT WITH: -G":
            current.also_with_debug = False
        elif comment == "ONLY WITH: -G":
            current.needs_debug = True
        elif comment == "WARNS":
            current.warns = True
        for kind, names in re.findall(r"(?:^|; )([a-z-]+): ([\w* ]+)", comment):
            for name in names.split():
                marks.setdefault(name, set()).add((kind, number))
    assert set(marks) <= {*scenarios, "*"}
    for name, scenario in scenarios.items():
        scenario.may_mark = marks.get("*", set())
        scenario.marks = marks.get(name, scenario.may_mark)
    return scenarios


SCENARIOS = {name: scenario for source in FLAGS for name, scenario in read_scenarios(source).items()}
RUNS = [(name, "-lineinfo") for name, scenario in SCENARIOS.items() if not scenario.needs_debug] + [
    (name, "-G") for name, scenario in SCENARIOS.items() if scenario.also_with_debug
]


@pytest.fixture
def play(build, build_dir, run):
    def play_scenario(name, mode="-lineinfo", suffix="", options=None):
        scenario = SCENARIOS[name]
        if options is None:
            options = ("--check", "all" if "leak" in name else "sync,race,init,numeric")
        compiler = toolkit(12).nvcc if scenario.source == "lockstep" else "nvcc"
        flags = ["-g", mode, f"-L{build_dir}/lib/ptxemu", *FLAGS[scenario.source]]
        program = build(FOLDER / f"{scenario.source}.cu", *flags, compiler=compiler)
        return run(program, name + suffix, options=[*options, *scenario.options])

    return play_scenario


def places_of(findings):
    accesses = [(finding["kind"], finding) for finding in findings]
    accesses += [("race", finding["other"]) for finding in findings if finding["kind"] == "race"]
    return {(kind, access["line"]) for kind, access in accesses if access}


def words_of(finding):
    return f"{finding['message']} {finding['detail']} {finding['other'] and finding['other']['access']}"


@pytest.mark.parametrize(("name", "mode"), [run for run in RUNS if SCENARIOS[run[0]].has_bug])
def test_bug_is_reported_at_its_lines(play, name, mode):
    scenario, outcome = SCENARIOS[name], play(name, mode)
    kinds = {kind for kind, _ in scenario.marks}
    findings = [finding for finding in outcome.findings if finding["kind"] in kinds]
    assert findings and places_of(findings) <= scenario.marks | scenario.may_mark, outcome.stderr
    assert "race" not in kinds or scenario.marks <= places_of(findings), outcome.stderr
    assert any(scenario.says in words_of(finding) for finding in findings), outcome.stderr
    assert outcome.status == (0 if scenario.warns or kinds <= {"leak", "numeric"} else 1), outcome.stderr


@pytest.mark.parametrize(("name", "mode"), RUNS)
def test_correct_program_is_clean(play, name, mode):
    outcome = play(name, mode, "_fixed" if SCENARIOS[name].has_bug else "")
    assert (outcome.status, outcome.findings, outcome.stdout) == (0, [], "finished\n"), outcome.stderr


@pytest.mark.parametrize("seed", ["1", "2", "3"])
@pytest.mark.parametrize(
    "name", ["outside_the_mask", "wrong_flag", "wrong_lock", "wrong_mbarrier", "grid_barrier"]
)
def test_verdict_does_not_depend_on_the_order(play, name, seed):
    options = ("--check", "race", "--seed", seed)
    assert places_of(play(name, options=options).errors) == SCENARIOS[name].marks
    assert play(name, suffix="_fixed", options=options).findings == []


@pytest.mark.parametrize("name", [name for name in SCENARIOS if SCENARIOS[name].source in RACE_SOURCES])
def test_verdict_does_not_depend_on_the_workers(play, name):
    scenario, options = SCENARIOS[name], ("--check", "sync,race", "--workers", "4")
    assert play(name, suffix="_fixed" if scenario.has_bug else "", options=options).findings == []
    if scenario.has_bug and {kind for kind, _ in scenario.marks} == {"race"}:
        findings = play(name, options=options).findings
        places = places_of(
            [each for each in findings if each["kind"] == "race" or each["severity"] == "error"]
        )
        assert places and places <= scenario.marks | scenario.may_mark


@pytest.mark.parametrize("mode", ["-lineinfo", "-G"])
def test_race_shows_both_accesses_with_thread_and_stack(play, mode):
    lines = (FOLDER / "threads.cu").read_text().splitlines()
    first, second = (number for number, line in enumerate(lines, 1) if line.endswith(" call"))
    outcome = play("through_calls", mode, options=("--check", "race", "--workers", "1"))
    (error,) = outcome.errors
    other = error["other"]
    assert (error["block"], error["stack"][-1]["line"]) == ([1, 0, 0], second)
    assert (other["block"], other["thread"], other["stack"][-1]["line"]) == ([0, 0, 0], [0, 0, 0], first)
    assert (other["access"], other["kernel"]) == ("write", "put_from_two_places(int*)")
    assert "the other access is the write" in outcome.stderr
    assert f"threads.cu:{first}\n" in outcome.stderr


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("no_release", {"race"}),
        ("event", {"race"}),
        ("fresh_buffer", {"uninitialized"}),
        ("leak_from_a_pool", set()),
    ],
)
def test_which_checks_are_on_by_default(play, name, kinds):
    assert {finding["kind"] for finding in play(name, options=()).findings} == kinds
    outcome = play(name, options=["--check", "memory,sync"])
    assert (outcome.status, outcome.findings) == (0, [])


def test_race_is_found_among_more_places_than_are_numbered(ptxemu, tmp_path):
    stores = "st.global.u32 [%a], 1;\n" * 16385 + "mov.u32 %t, %tid.x;\nst.global.u32 [%a+4], %t;\n"
    source = tmp_path / "places.ptx"
    source.write_text(
        ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry places(.param .u64 p) {\n"
        f".reg .u64 %a;\n.reg .u32 %t;\nld.param.u64 %a, [p];\n{stores}}}\n"
    )
    alone, racing = (
        ptxemu("launch", "--check", "race", source, "places", "--grid", 1, "--block", threads, "u32:zeros:2")
        for threads in (1, 2)
    )
    assert alone.status == 0 and "race" not in alone.stderr, alone.stderr
    assert racing.status == 1 and "places.ptx:16394" in racing.stderr, racing.stderr


def test_store_buffering_with_sc_fences_on_several_workers(play):
    assert play("store_buffering", suffix="_fixed", options=("--workers", "4")).status == 0


@pytest.mark.parametrize("element_bytes", [1, 2, 4])
@pytest.mark.parametrize(
    ("pattern", "touched", "most"), [("streaming", 16 << 20, 0.5), ("irregular", 2 << 20, 7)]
)
def test_shadow_is_in_proportion_to_the_bytes_touched(build, run, element_bytes, pattern, touched, most):
    program = build(FOLDER / "footprint.cu", "-arch=compute_75")
    checked, plain = (
        run(program, pattern, element_bytes, touched, options=["--check", checks, "--workers", "2"])
        for checks in ("race", "memory")
    )
    assert checked.findings == []
    assert 0 < int(checked.stdout) - int(plain.stdout) <= most * touched


def test_race_check_leaves_the_program_its_memory(build, run):
    program, options = (
        build(FOLDER / "footprint.cu", "-arch=compute_75"),
        ["--check", "race", "--workers", "1"],
    )
    outcome = run(program, "irregular", 4, 16 << 20, 48 << 20, options=options)
    assert (outcome.status, {warning["kind"] for warning in outcome.warnings}) == (0, {"incomplete"}), (
        outcome.stderr
    )


def test_removing_what_orders_a_kernel_is_caught(build, build_dir):
    program = build(
        FOLDER / "correct.cu", "-lineinfo", "--no-compress", "-gencode=arch=compute_90a,code=compute_90a"
    )
    verdicts = list(try_removals(build_dir / "bin" / "ptxemu", program, []))
    assert {removal.kind for removal, _ in verdicts} == set(KINDS)
    assert [(removal.kernel, removal.statement) for removal, is_caught in verdicts if not is_caught] == []


def test_thrust_is_clean(build, run):
    outcome = run(build("engine/thrust.cu"), options=["--check", "all"])
    assert (outcome.status, outcome.findings) == (0, []), outcome.stderr

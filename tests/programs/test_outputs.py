"""An output replaces only an earlier one of its kind, is written whole, and keeps the user's text as text."""

import json
import os
import shutil
import stat
from pathlib import Path

import pytest

PTX = """.version 8.0
.target sm_75
.address_size 64
.file 1 "{file}"
.visible .entry fill(.param .u64 values) {{
.reg .b64 %base;
ld.param.u64 %base, [values];
{stores}
ret;
}}
"""
LAUNCH = ["launch", "fill.ptx", "fill", "--grid=1", "--block=1"]
FLAGS = ["--report", "--sarif", "--html"]
RECORDING = Path(__file__).parent / "validation" / "pipeline-v1.rec"


@pytest.fixture
def write_ptx(tmp_path):
    def write(lines=1, offset=64, file="fill.cu"):
        stores = "".join(
            f".loc 1 {line + 1} 1\nst.global.u32 [%base+{offset}], 1;\n" for line in range(lines)
        )
        (tmp_path / "fill.ptx").write_text(PTX.format(file=file, stores=stores))

    return write


@pytest.fixture
def with_limit(ptxemu, build_dir):
    """with_limit(LIMIT, *WORDS) calls the command under `ulimit LIMIT`."""
    return lambda limit, *words: ptxemu(
        "-c", f'ulimit {limit}; exec "$@"', "bash", build_dir / "bin/ptxemu", *words, command="bash"
    )


@pytest.mark.parametrize("flag", FLAGS)
@pytest.mark.parametrize(
    "contents", ['{"version": 1, "name": "mine"}', "<!DOCTYPE html>\n<p>mine", "\0", " "]
)
def test_file_of_the_users_is_refused(ptxemu, tmp_path, flag, contents):
    (tmp_path / "mine").write_text(contents)
    outcome = ptxemu("run", flag, "mine", "echo", "ran")
    assert (outcome.status, outcome.stdout) == (2, "") and "would overwrite 'mine'" in outcome.stderr
    assert (tmp_path / "mine").read_text() == contents


@pytest.mark.parametrize("first", FLAGS)
def test_output_replaces_its_own_kind_alone(ptxemu, first):
    assert ptxemu("run", first, "out", "true").status == 0
    assert [flag for flag in FLAGS if ptxemu("run", flag, "out", "true").status == 0] == [first]


def test_file_that_the_program_puts_there_is_kept(ptxemu, tmp_path):
    assert ptxemu("run", "--report=out", "sh", "-c", "echo results >out").status == 1
    assert (tmp_path / "out").read_text() == "results\n"


def test_every_command_spares_inputs(ptxemu, build, build_dir, write_ptx, tmp_path):
    write_ptx(offset=0)
    (tmp_path / "notes").write_text("mine\n")
    shutil.copy(RECORDING, tmp_path / "a.rec")
    record = ["run", build_dir / "bin/ptxemu", "record", "-o"]
    for words in [
        [*LAUNCH, "u32:zeros:4", "--save", "notes"],
        [*LAUNCH, "u32:zeros:4", "--save", "a.rec"],
        ["diff", "--sarif", "a.rec", RECORDING],
        [*record, "notes", "true"],
    ]:
        outcome = ptxemu(*words)
        assert outcome.status == 2 and "would overwrite" in outcome.stderr
    assert "no launch was recorded" in ptxemu(*record, "a.rec", "true").stderr

    preloaded = {
        "LD_PRELOAD": ptxemu("run", "printenv", "LD_PRELOAD").stdout.strip(),
        "PTXEMU_REPORT": "notes",
    }
    alone = ptxemu("right", command=build("reports/verdict.cu", "-lineinfo", "-g"), env=preloaded)
    assert "is not a report" in alone.stderr
    assert (tmp_path / "notes").read_text() == "mine\n"
    assert (tmp_path / "a.rec").read_bytes() == RECORDING.read_bytes()
    assert sorted(os.listdir(tmp_path)) == ["a.rec", "fill.ptx", "notes"]


def test_empty_file_that_its_maker_holds_open(ptxemu, tmp_path):
    with open(tmp_path / "made", "w+") as file:
        assert ptxemu("run", "--report=made", "true").status == 0
        assert json.load(file) == {"version": 1, "findings": [], "card_unused": True}


def test_link_and_mode_are_kept(ptxemu, tmp_path):
    (tmp_path / "link").symlink_to("target")
    assert ptxemu("run", "--report=link", "true").status == 0
    (tmp_path / "target").chmod(0o640)
    assert ptxemu("run", "--report=link", "false").status == 1
    assert (tmp_path / "link").is_symlink() and stat.S_IMODE((tmp_path / "target").stat().st_mode) == 0o640
    assert json.loads((tmp_path / "target").read_text())["status"] == 1


def test_fifo_gets_one_report(ptxemu, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    reader = os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK)
    assert ptxemu("run", "--report=fifo", "true").status == 0
    assert json.loads(os.read(reader, 4096))["findings"] == []
    os.close(reader)


@pytest.mark.parametrize("flag", FLAGS)
def test_earlier_output_survives_a_full_disk(ptxemu, with_limit, tmp_path, flag):
    ptxemu("run", flag, "out", "true")
    earlier = (tmp_path / "out").read_text()
    outcome = with_limit("-f 0", "run", flag, "out", "true")
    assert outcome.status == 2 and "File too large" in outcome.stderr
    assert (os.listdir(tmp_path), (tmp_path / "out").read_text()) == (["out"], earlier)


def test_many_findings_fit_in_little_time(with_limit, write_ptx, tmp_path):
    write_ptx(lines=4000)  # to compare each result with every other would take longer than the limit
    (tmp_path / "fill.cu").write_text("values[16] = 1;\n" * 4000)
    for _ in range(2):
        assert with_limit("-t 10", *LAUNCH, "--keep-going", "--sarif=logs/", "u32:zeros:4").status == 1
    results = json.loads((tmp_path / "logs/ptxemu.sarif").read_text())["runs"][0]["results"]
    assert [result["occurrenceCount"] for result in results] == [2] * 4000


def test_control_characters_reach_no_terminal(ptxemu, write_ptx, tmp_path):
    name = "a\033[2J\a\x7f\x9b<b>.cu"
    write_ptx(file=name)
    (tmp_path / name).write_text("source \033[2J\x9b\n")
    shutil.copy(tmp_path / "fill.ptx", tmp_path / f"{name}.ptx")
    (tmp_path / "bad.ptx").write_text(".version 8.0\n.target sm_75\nwhat \033[2J\n")
    shutil.copy(shutil.which("true"), tmp_path / f"{name}.out")
    shutil.copy(RECORDING, tmp_path / f"{name}.rec")
    outputs = ["--report=r.json", "--sarif=s.sarif", "--html=p.html"]
    for words in [
        [*LAUNCH, "--keep-going", *outputs, "u32:zeros:4"],
        ["run", f"./{name}.missing"],
        ["limits", f"{name}.ptx"],
        ["limits", "bad.ptx"],
        ["doctor", f"./{name}.out"],
        ["diff", f"{name}.rec"],
        ["gpus", name],
    ]:
        outcome = ptxemu(*words)
        printed = outcome.stdout + outcome.stderr
        assert printed and not set(printed) & set("\033\a\x7f\x9b"), words
    assert json.loads((tmp_path / "r.json").read_text())["findings"][0]["file"] == name
    assert "a%1B%5B2J" in json.dumps(json.loads((tmp_path / "s.sarif").read_text()))
    assert "&#60;b&#62;.cu" in (page := (tmp_path / "p.html").read_text()) and "\033" not in page

"""What the tests of gdb and of the console share."""

import os
import re
import select
from pathlib import Path

import pytest
from conftest import HANG_S, ROOT

SOURCES = Path(__file__).resolve().parent / "debugger"


def place(marker, file="tour.cu"):
    """FILE:LINE of the line that ends with // @marker."""
    lines = (SOURCES / file).read_text().splitlines()
    return f"{file}:{next(n for n, line in enumerate(lines, 1) if line.endswith('// @' + marker))}"


def build_tour(build):
    return build("debugger/tour.cu", "-G", SOURCES / "second.cu")


def expect_in_order(text, *parts):
    """A part is a string, or a compiled pattern."""
    at = 0
    for part in parts:
        found = (part if isinstance(part, re.Pattern) else re.compile(re.escape(part))).search(text, at)
        assert found, f"no {part!r} after offset {at} of:\n{text}"
        at = found.end()


class Reader:
    """Waits for text from a pipe or a terminal."""

    def __init__(self, descriptor):
        self.descriptor = descriptor
        self.unread = ""

    def interrupt(self, send, pattern):
        """An interrupt is lost if it comes before the command that it is for has started."""
        for _ in range(HANG_S // 5):
            send()
            while select.select([self.descriptor], [], [], 5)[0]:
                self.read(pattern)
                if re.search(pattern, self.unread):
                    return self.until(pattern)
        raise AssertionError(f"no {pattern!r} in {self.unread!r}")

    def read(self, pattern):
        chunk = os.read(self.descriptor, 1 << 16)
        assert chunk, f"no {pattern!r} in {self.unread!r}"
        self.unread += chunk.decode(errors="replace")

    def until(self, pattern):
        """Gives all up to the end of the first match."""
        while not (found := re.search(pattern, self.unread)):
            assert select.select([self.descriptor], [], [], HANG_S)[0], f"no {pattern!r} in {self.unread!r}"
            self.read(pattern)
        read, self.unread = self.unread[: found.end()], self.unread[found.end() :]
        return read


def with_conda_gdb(environment):
    gdb = Path(os.environ.get("GDB_CONDA", ROOT / ".tools/gdb/bin/gdb"))
    if not gdb.exists():
        pytest.skip("there is no gdb of conda-forge's; scripts/test installs it")
    return environment | {"PATH": f"{gdb.parent}:{environment['PATH']}"}


def in_threads(marker):
    return place(marker, "threads.cu")


def follow(gdb, program, *steps, **how):
    """Each step is a command, and then what it must print."""
    commands = [part for number, step in enumerate(steps) for part in (f"echo <{number}>\\n", step[0])]
    output = gdb(program, *commands, **how)
    for number, (_, *expected) in enumerate(steps):
        expect_in_order(output.partition(f"<{number}>\n")[2].partition(f"<{number + 1}>\n")[0], *expected)
    assert "Python Exception" not in output and "internal-error" not in output, output
    return output

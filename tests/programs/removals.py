#!/usr/bin/env python3
"""Removes one barrier, fence, wait or initialisation at a time from a correct program, and counts how often
the checks notice. The program's PTX is changed in a copy of its file, so build it once, with -lineinfo,
--no-compress and only PTX (-arch=compute_NN). A store counts as an initialisation if its line of source ends
with `// initialises`."""

import argparse
import json
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

KINDS = {
    "barrier": rb"(bar|barrier)(\.cta)?(\.warp)?\.sync[^;]*;",
    "fence": rb"(membar|fence)\.[^;]*;",
    "wait": rb"(cp\.async(\.bulk)?\.wait_|wgmma\.wait_|griddepcontrol\.wait|mbarrier\.try_wait)[^;]*;",
    "initialisation": rb"(mbarrier\.init|st\.(shared|global|local|volatile))[^;]*;",
}
STATEMENT = re.compile(
    rb"\.entry (?P<kernel>\w+)|\.loc\s+(?P<file>\d+) (?P<line>\d+)|(?<![\w.])(?:"
    + b"|".join(b"(?P<%s>%s)" % (kind.encode(), pattern) for kind, pattern in KINDS.items())
    + b")"
)


@dataclass
class Removal:
    kind: str
    kernel: str
    start: int
    statement: bytes

    def replacement(self) -> bytes:
        """Nothing; or for a wait in a loop, a statement that ends the loop."""
        test = re.match(rb"mbarrier\.try_wait\S*\s+([%\w]+)", self.statement)
        return (b"setp.eq.u32 %s, 0, 0;" % test[1] if test else b"").ljust(len(self.statement))


def initialises(files: dict[bytes, Path], place: re.Match[bytes] | None) -> bool:
    if not place or not files[place["file"]].exists():
        return False
    lines = files[place["file"]].read_bytes().splitlines()
    return lines[int(place["line"]) - 1].endswith(b"// initialises")


def find_removals(image: bytes) -> Iterator[Removal]:
    for module in re.finditer(rb"\.version \d+\.\d+\s+\.target[^\0]*", image):
        files = {
            number: Path(name.decode()) for number, name in re.findall(rb'\.file\s+(\d+) "(.*?)"', module[0])
        }
        kernel, place = "", None
        for found in STATEMENT.finditer(module[0]):
            if found["kernel"]:
                kernel = found["kernel"].decode()
            elif found["line"]:
                place = found
            elif not found[0].startswith(b"st.") or initialises(files, place):
                kind = next(kind for kind in KINDS if found[kind])
                yield Removal(kind, kernel, module.start() + found.start(), found[0])


def has_findings(ptxemu: Path, image: bytes, arguments: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        program, report = Path(folder) / "program", Path(folder) / "report.json"
        program.write_bytes(image)
        program.chmod(0o700)
        options = ["--check", "sync,race,init", "--workers", "1", "--report", str(report)]
        subprocess.run([ptxemu, "run", *options, program, *arguments], capture_output=True, check=False)
        findings = json.loads(report.read_text())["findings"]
    return any(finding["kind"] not in ("incomplete", "unsupported") for finding in findings)


def try_removals(ptxemu: Path, program: Path, arguments: list[str]) -> Iterator[tuple[Removal, bool]]:
    """Each removal, and whether it is caught."""
    image = program.read_bytes()
    if has_findings(ptxemu, image, arguments):
        raise SystemExit(f"{program} has findings as it is")
    for removal in find_removals(image):
        end = removal.start + len(removal.statement)
        yield (
            removal,
            has_findings(ptxemu, image[: removal.start] + removal.replacement() + image[end:], arguments),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ptxemu", type=Path)
    parser.add_argument("program", type=Path)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    tried: Counter[str] = Counter()
    caught: Counter[str] = Counter()
    for removal, is_caught in try_removals(given.ptxemu, given.program, given.arguments):
        tried[removal.kind] += 1
        caught[removal.kind] += is_caught
        if not is_caught:
            print(f"missed: {removal.statement.decode()} in {removal.kernel}")
    for kind in KINDS:
        print(f"{kind}: {caught[kind]} of {tried[kind]}")


if __name__ == "__main__":
    main()

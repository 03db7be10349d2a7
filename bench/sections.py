"""What the benchmark measures. A section adds rows to the targets, and columns to the kernels' tables."""

import os
import re
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import TypeVar

from programs import HERE, Cost, NoPocl, Programs, Timing, Word, read_timings
from pytorch_section import pytorch

T = TypeVar("T")
ByKernel = dict[str, float]
TimeKernels = Callable[[], dict[str, Timing]]
ONE_WORKER = ("--workers", "1")
# Named, so that a measure does not change with the defaults.
FAST = ("--check", "memory,sync")
CHECKED = ("--check", "memory,sync,race,init")


@dataclass(frozen=True)
class Row:
    measure: str
    ratio: float
    at_most: float | None = None
    at_least: float | None = None


@dataclass
class Results:
    rows: list[Row] = field(default_factory=list)
    kernel_tables: dict[str, dict[str, ByKernel]] = field(default_factory=dict)  # by program, then by column
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Bench:
    programs: Programs
    scale: float
    rounds: int
    results: Results = field(default_factory=Results)

    def row(
        self, measure: str, ratio: float, at_most: float | None = None, at_least: float | None = None
    ) -> None:
        self.results.rows.append(Row(measure, ratio, at_most, at_least))

    def column(self, program: str, title: str, ratios: ByKernel) -> None:
        self.results.kernel_tables.setdefault(program, {})[title] = ratios

    def count(self, at_full_scale: int) -> int:
        return max(1, round(at_full_scale * self.scale))

    def alternate(self, sides: Sequence[Callable[[], T]]) -> list[Sequence[T]]:
        """Each side's results. The sides take turns, so that a busy spell does not fall on one alone."""
        rounds = [[side() for side in sides] for _ in range(self.rounds)]
        return list(zip(*rounds, strict=True))

    def slowdowns(self, sides: Sequence[TimeKernels]) -> list[ByKernel]:
        """Each side's best times, over the best that the twins did on any side."""
        runs = self.alternate(sides)
        twins = {name: min(run[name].twin for side in runs for run in side) for name in runs[0][0]}
        return [
            {name: min(run[name].kernel for run in side) / twins[name] for name in twins} for side in runs
        ]

    def emulated(
        self,
        name: str,
        *options: str,
        share: float = 1,
        debug: bool = False,
        variables: Mapping[str, str] | None = None,
    ) -> TimeKernels:
        """With a warm cache of native code, and with the checks of FAST unless the options name others."""
        run = partial(self.programs.run_kernels, self.programs.program(name, debug), variables=variables)
        options = options if "--check" in options else (*FAST, *options)
        if "--native" not in options:
            run(self.scale * share * 0.1, *options, "--native", "always")
        return partial(run, self.scale * share, *options)

    def best_costs(self, jobs: Sequence[tuple[str, int]], *options: str) -> list[Cost]:
        runs = self.alternate([partial(self.programs.run_job, job, count, *options) for job, count in jobs])
        return [Cost(min(run.seconds for run in side), min(run.peak_kib for run in side)) for side in runs]


def mean(ratios: ByKernel) -> float:
    return geometric_mean(ratios.values())


def worst(ratios: ByKernel) -> str:
    return max(ratios, key=lambda name: ratios[name])


def eight(bench: Bench) -> None:
    """the eight kernels against their twins and PoCL, with one worker and two"""
    sides = [bench.emulated("kernels", "--workers", workers) for workers in ("1", "2")]
    sides.append(bench.emulated("kernels", *ONE_WORKER, "--native", "never"))
    try:
        peer = bench.programs.kernels_on_pocl()
        sides += [partial(bench.programs.run_on_pocl, peer, bench.scale, threads) for threads in (1, 2)]
    except NoPocl as reason:
        bench.results.remarks.append(f"PoCL was left out: {reason}.")
    one, two, interpreted, *pocl = bench.slowdowns(sides)
    bench.column("kernels", "One worker", one)
    bench.column("kernels", "Two workers", two)
    bench.column("kernels", "Interpreted", interpreted)
    bench.row("Eight kernels over scalar C, one worker", mean(one), at_most=0.7)
    bench.row("Eight kernels over scalar C, two workers", mean(two))
    bench.row("Eight kernels over scalar C, one worker, interpreted", mean(interpreted))
    if pocl:
        bench.column("kernels", "PoCL, one thread", pocl[0])
        bench.column("kernels", "PoCL, two threads", pocl[1])
        against = {name: one[name] / pocl[0][name] for name in one}
        bench.row("Eight kernels over PoCL, one thread each", mean(against), at_most=1)
        bench.row(f"The worst of them ({worst(against)})", against[worst(against)], at_most=1.25)
        bench.row("Eight kernels over PoCL, two threads each", mean(two) / mean(pocl[1]))


def workloads(bench: Bench) -> None:
    """the five workloads against their twins"""
    [ratios] = bench.slowdowns([bench.emulated("workloads", *ONE_WORKER)])
    bench.column("workloads", "One worker", ratios)
    bench.row("Five workloads over scalar C, one worker", mean(ratios), at_most=1)


def layers(bench: Bench) -> None:
    """a transformer's layers and four other kernels against their twins, at half the scale"""
    sides = {"One worker": FAST, "Interpreted": ("--native", "never"), "With `race,init`": CHECKED}
    columns = bench.slowdowns(
        [bench.emulated("layers", *ONE_WORKER, *options, share=0.5) for options in sides.values()]
    )
    for title, ratios in zip(sides, columns, strict=True):
        bench.column("layers", title, ratios)
    bench.row("Eight more kernels over scalar C, one worker", mean(columns[0]))
    bench.row("The same with `race,init`", mean(columns[2]))


def attention(bench: Bench) -> None:
    """a flash attention in Triton against its twin"""
    programs = bench.programs
    python = Path(os.environ.get("PYTHON_WITH_CUDA") or HERE.parent / ".tools/python-cuda/bin/python")
    if not python.exists():
        bench.results.remarks.append("Triton was not measured: `scripts/python-packages` installs it.")
        return

    def run(*options: str) -> dict[str, Timing]:
        command: list[Word] = [programs.ptxemu, "run", *ONE_WORKER, *options, python, HERE / "attention.py"]
        return read_timings(programs.call([*command, str(bench.scale)]))

    for words, checks_on in (
        ("A Triton attention over scalar C, one worker", FAST),
        ("The same with `race,init`", CHECKED),
    ):
        timing = run(*checks_on, "--native", "always")["attention"]
        bench.row(words, timing.kernel / timing.twin)


def cold(bench: Bench) -> None:
    """whole runs with an empty cache of native code, against the interpreter alone"""
    programs = bench.programs

    def whole_run(native: str, share: float, repeats: int) -> float:
        with tempfile.TemporaryDirectory() as cache:
            # ptxas's answers stay, since both sides need them.
            Path(cache, "ptxemu").mkdir()
            Path(cache, "ptxemu/tools-v1").symlink_to(programs.cache / "ptxemu/tools-v1")
            variables = {"XDG_CACHE_HOME": cache, "REPEATS": str(repeats)}
            start = time.perf_counter()
            programs.run_kernels(
                programs.program("kernels"),
                bench.scale * share,
                *FAST,
                "--native",
                native,
                variables=variables,
            )
            return time.perf_counter() - start

    programs.run_kernels(programs.program("kernels"), 0.001)
    for words, share, repeats, at_most in ("A short program", 0.25, 1, 1.05), ("A longer one", 1, 8, None):
        compiling, interpreting = bench.alternate(
            [partial(whole_run, native, share, repeats) for native in ("auto", "never")]
        )
        bench.row(
            f"{words} with a cold cache, over the interpreter alone",
            min(compiling) / min(interpreting),
            at_most,
        )


def blackwell(bench: Bench) -> None:
    """a tcgen05 GEMM against its twin"""
    programs = bench.programs
    run = partial(programs.run_kernels, programs.tcgen05(), bench.scale, "--gpu", "b200", *ONE_WORKER, *FAST)
    [ratios] = bench.slowdowns([run])
    bench.row("A `tcgen05` GEMM over scalar C, one worker", ratios["tcgen05"], at_most=1)


def debug(bench: Bench) -> None:
    """-G builds against optimised ones, at a tenth of the scale"""
    ratios: ByKernel = {}
    for name in ("kernels", "workloads"):
        sides = [bench.emulated(name, *ONE_WORKER, share=0.1, debug=debug) for debug in (False, True)]
        optimised, unoptimised = bench.slowdowns(sides)
        column = {kernel: unoptimised[kernel] / optimised[kernel] for kernel in optimised}
        bench.column(name, "`-G` over optimised", column)
        ratios |= column
    bench.row("`-G` builds over optimised ones, all thirteen", mean(ratios), at_most=15)
    bench.row(f"The worst of them ({worst(ratios)})", ratios[worst(ratios)], at_most=15)


def checks(bench: Bench) -> None:
    """the eight kernels with the race and init checks, on one worker and two; and their memory"""
    one, two = bench.slowdowns(
        [bench.emulated("kernels", "--workers", workers, *CHECKED) for workers in ("1", "2")]
    )
    bench.column("kernels", "With `race,init`", one)
    bench.row("Eight kernels over scalar C, with `race,init`, one worker", mean(one), at_most=4)
    bench.row("Two workers over one, with `race,init`", mean(two) / mean(one), at_most=0.6)
    count = bench.count(1 << 24)
    fast, checked = (bench.programs.run_job("stream", count, *options) for options in (FAST, CHECKED))
    measure = "Peak memory of a streaming kernel with `race,init`, over without"
    bench.row(measure, checked.peak_kib / fast.peak_kib, at_most=1.5)


def portable(bench: Bench) -> None:
    """the eight kernels as on a processor without AVX2, at a quarter of the scale"""
    path = {"PTXEMU_INTERNAL_PATH": "portable"}
    compiled, compiled_wide, interpreted, interpreted_wide = bench.slowdowns(
        [
            bench.emulated("kernels", *ONE_WORKER, *tier, share=0.25, variables=variables)
            for tier in ((), ("--native", "never"))
            for variables in (path, None)
        ]
    )
    bench.column("kernels", "Without AVX2", compiled)
    bench.row("Eight kernels over scalar C, without AVX2, one worker", mean(compiled))
    bench.row(
        "The same over the processor's widest vectors", mean(compiled) / mean(compiled_wide), at_most=2.5
    )
    bench.row("The same, both interpreted", mean(interpreted) / mean(interpreted_wide), at_most=2.5)


def libraries(bench: Bench) -> None:
    """a 2048-cubed cublasSgemm against OpenBLAS called directly, with one thread and two"""
    programs = bench.programs
    for threads, words in (("1", "one thread"), ("2", "two threads")):
        run = partial(programs.run_kernels, programs.libraries(), bench.scale, "--workers", threads)
        [ratios] = bench.slowdowns([partial(run, variables={"OPENBLAS_NUM_THREADS": threads})])
        bench.row(f"`cublasSgemm` over OpenBLAS called directly, {words} each", ratios["sgemm"], at_most=1.3)


def loading(bench: Bench) -> None:
    """a first Thrust sort of a thousand keys, against ptxas on that module"""
    programs = bench.programs

    def timed(*command: Word) -> tuple[float, str]:
        start = time.perf_counter()
        output = programs.call(command, {"REPEATS": "1"})
        return time.perf_counter() - start, output

    ptx = programs.thrust_ptx()
    [target] = re.findall(r"^\.target (\w+)", ptx.read_text(), re.MULTILINE)
    assemble = partial(timed, "ptxas", f"-arch={target}", ptx, "-o", ptx.with_suffix(".cubin"))
    sort = partial(timed, programs.ptxemu, "run", programs.program("workloads"), "0.001", "sort")
    sort()  # Leaves the register counts in the cache.
    assemblies, runs = bench.alternate([assemble, sort])
    theirs = min(seconds for seconds, _ in assemblies)
    # The module is unpacked, parsed and decoded within the first call that uses it.
    first_sort = min(read_timings(output)["sort"].kernel for _, output in runs)
    whole_run = min(seconds for seconds, _ in runs)
    bench.row(
        "ptxas on a Thrust module, over loading it and running a first sort", theirs / first_sort, at_least=30
    )
    bench.row("The same, over the whole `ptxemu run` from start to exit", theirs / whole_run)


def launches(bench: Bench) -> None:
    """empty launches with a synchronize each, against condition-variable round trips"""
    count = bench.count(100_000)
    ours, theirs = bench.best_costs([("launch_and_wait", count), ("round_trips", count)])
    measure = f"{count:,} empty launches with a synchronize each, over as many round trips between threads"
    bench.row(measure, ours.seconds / theirs.seconds, at_most=3)


def scaling(bench: Bench) -> None:
    """ten times the threads, allocations, launches and PTX text"""

    def tenfold(job: str, at_full_scale: int, *options: str) -> list[Cost]:
        count = bench.count(at_full_scale)
        # Native code would arrive in the larger job only, and flatter it.
        return bench.best_costs(
            [(job, count), (job, 10 * count)], *ONE_WORKER, "--native", "never", *(options or FAST)
        )

    for what, job, count in (
        ("threads", "threads", 10_000_000),
        ("allocations", "allocations", 10_000),
        ("queued launches", "queued_launches", 20_000),
        ("PTX text, in more kernels", "many_kernels", 500),
        ("PTX text, in one kernel", "long_kernel", 2_000),
    ):
        small, large = tenfold(job, count)
        bench.row(f"Time for ten times the {what}", large.seconds / small.seconds, at_most=12)
    for what, options in (("", ()), (", `--check all`", ("--check", "all"))):
        small, large = tenfold("threads", 1_000_000, *options)
        measure = f"Peak memory for ten times the grid over the same data{what}"
        bench.row(measure, large.peak_kib / small.peak_kib, at_most=1.1)


SECTIONS: dict[str, Callable[[Bench], None]] = {
    section.__name__: section
    for section in (
        eight,
        workloads,
        blackwell,
        layers,
        attention,
        checks,
        cold,
        debug,
        portable,
        libraries,
        loading,
        launches,
        scaling,
        pytorch,
    )
}

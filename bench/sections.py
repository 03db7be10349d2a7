"""What the benchmark measures. A section adds rows to the targets, and columns to the kernels' tables."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import geometric_mean
from typing import TypeVar

from programs import Cost, NoPocl, Programs, Timing, Word, read_timings
from pytorch_section import pytorch

T = TypeVar("T")
ByKernel = dict[str, float]
TimeKernels = Callable[[], dict[str, Timing]]
ONE_WORKER = ("--workers", "1")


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
        program = self.programs.program(name, debug)
        return partial(self.programs.run_kernels, program, self.scale * share, *options, variables=variables)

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
    try:
        peer = bench.programs.kernels_on_pocl()
        sides += [partial(bench.programs.run_on_pocl, peer, bench.scale, threads) for threads in (1, 2)]
    except NoPocl as reason:
        bench.results.remarks.append(f"PoCL was left out: {reason}.")
    one, two, *pocl = bench.slowdowns(sides)
    bench.column("kernels", "One worker", one)
    bench.column("kernels", "Two workers", two)
    bench.row("Eight kernels over scalar C, one worker", mean(one), at_most=2)
    bench.row(f"The worst of them ({worst(one)})", one[worst(one)], at_most=4)
    bench.row("Eight kernels over scalar C, two workers", mean(two), at_most=1.2)
    if pocl:
        bench.column("kernels", "PoCL, one thread", pocl[0])
        bench.column("kernels", "PoCL, two threads", pocl[1])
        bench.row("Eight kernels over PoCL, one thread each", mean(one) / mean(pocl[0]), at_most=1)
        bench.row("Eight kernels over PoCL, two threads each", mean(two) / mean(pocl[1]))


def workloads(bench: Bench) -> None:
    """the five workloads against their twins"""
    [ratios] = bench.slowdowns([bench.emulated("workloads", *ONE_WORKER)])
    bench.column("workloads", "One worker", ratios)
    bench.row("Five workloads over scalar C, one worker", mean(ratios), at_most=5)
    bench.row("The wmma GEMM among them", ratios["wmma"], at_most=3)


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
    """the eight kernels under --check all, at a quarter of the scale"""
    [ratios] = bench.slowdowns([bench.emulated("kernels", *ONE_WORKER, "--check", "all", share=0.25)])
    bench.column("kernels", "`--check all`", ratios)
    bench.row("Eight kernels over scalar C, `--check all`, one worker", mean(ratios), at_most=25)


def portable(bench: Bench) -> None:
    """the eight kernels on the handlers for processors without AVX2, at a quarter of the scale"""
    path = {"PTXEMU_INTERNAL_PATH": "portable"}
    [ratios] = bench.slowdowns([bench.emulated("kernels", *ONE_WORKER, share=0.25, variables=path)])
    bench.column("kernels", "Portable", ratios)
    bench.row("Eight kernels over scalar C, portable handlers, one worker", mean(ratios))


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
        return bench.best_costs([(job, count), (job, 10 * count)], *ONE_WORKER, *options)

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
    for section in (eight, workloads, debug, checks, portable, libraries, loading, launches, scaling, pytorch)
}

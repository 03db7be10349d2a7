"""Builds the benchmark's programs, runs them, and reads what they print."""

import hashlib
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

HERE = Path(__file__).resolve().parent
# The twins are scalar, so the host's compiler must not vectorise them.
HOST_FLAGS = ("-O2", "-Xcompiler", "-fno-tree-vectorize")
# A kernel's first launch pays for translation and for untouched pages, so each process times two.
LAUNCHES = {"REPEATS": "2"}
STATUS_NO_POCL = 77

Word = str | Path


class Failure(Exception):
    """A program did not build, did not run, or gave a wrong result."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class NoPocl(Exception):
    pass


@dataclass(frozen=True)
class Timing:
    kernel: float
    twin: float


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_kib: int


def note(text: str) -> None:
    print(f"bench: {text}", file=sys.stderr, flush=True)


def read_timings(output: str) -> dict[str, Timing]:
    rows = re.findall(r"^(\w+) +(\S+) +(\S+) +\S+ ok$", output, re.MULTILINE)
    return {name: Timing(float(kernel), float(twin)) for name, kernel, twin in rows}


class Programs:
    def __init__(self, build_dir: Path) -> None:
        self.ptxemu = build_dir / "bin" / "ptxemu"
        self.cache = build_dir / "bench-cache"
        self.pocl_version: str | None = None
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("PTXEMU_")
        }
        # Both ptxemu's register counts and PoCL's compiled kernels go there.
        self.environment["XDG_CACHE_HOME"] = str(self.cache)

    def call(self, command: Sequence[Word], variables: Mapping[str, str] | None = None) -> str:
        environment = {**self.environment, **(variables or {})}
        try:
            done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        except OSError as error:
            raise Failure(f"cannot run {command[0]}: {error.strerror}") from error
        if done.returncode != 0:
            words = shlex.join(map(str, command))
            raise Failure(
                f"{words} ended with status {done.returncode}\n{done.stdout}{done.stderr}", done.returncode
            )
        return done.stdout

    @cached_property
    def nvcc_version(self) -> str:
        return self.call(["nvcc", "--version"])

    def nvcc(self, name: str, inputs: Sequence[Path], *flags: str) -> Path:
        """Builds NAME in the cache, unless it is there from the same compiler, flags and inputs."""
        added_flags = [self.environment.get(f"NVCC_{end}_FLAGS") for end in ("PREPEND", "APPEND")]
        digest = hashlib.sha256(repr([self.nvcc_version, flags, added_flags]).encode())
        for path in (*inputs, HERE / "harness.cuh"):
            digest.update(path.read_bytes())
        output, stamp = self.cache / name, self.cache / f"{name}.sha256"
        if not (output.exists() and stamp.exists() and stamp.read_text() == digest.hexdigest()):
            note(f"building {output}")
            self.cache.mkdir(exist_ok=True)
            stamp.unlink(missing_ok=True)
            self.call(["nvcc", *inputs, *flags, "-o", output])
            stamp.write_text(digest.hexdigest())
        return output

    def compiled(self, stem: str, debug: bool = False) -> Path:
        name, flag = (f"{stem}-G.o", "-G") if debug else (f"{stem}.o", "-lineinfo")
        return self.nvcc(name, [HERE / f"{stem}.cu"], "-c", flag, *HOST_FLAGS)

    def program(self, name: str, debug: bool = False) -> Path:
        stems = [name, "sort"] if name == "workloads" else [name]
        return self.nvcc(f"{name}-G" if debug else name, [self.compiled(stem, debug) for stem in stems])

    def libraries(self) -> Path:
        return self.nvcc("libraries", [HERE / "libraries.cu"], "-O2", "-l:libcublas.so.13")

    def tcgen05(self) -> Path:
        target = "-gencode=arch=compute_100a,code=compute_100a"
        return self.nvcc("tcgen05", [HERE / "tcgen05.cu"], target, "-lineinfo", *HOST_FLAGS)

    def thrust_ptx(self) -> Path:
        return self.nvcc("sort.ptx", [HERE / "sort.cu"], "-ptx", "-lineinfo", *HOST_FLAGS)

    def kernels_on_pocl(self) -> Path:
        """Raises NoPocl, with the reason, unless the program can run."""
        inputs = [self.compiled("kernels"), HERE / "on_pocl.cpp"]
        probe = ["gcc", "-shared", "-include", "CL/cl.h", "-x", "c", os.devnull, "-lOpenCL"]
        try:
            self.call([*probe, "-o", self.cache / "opencl-probe.so"])
        except Failure as failure:
            raise NoPocl("OpenCL's development files are not installed") from failure
        program = self.nvcc("kernels-pocl", inputs, "-O2", "-cudart", "none", "-lOpenCL")
        try:
            self.run_on_pocl(program, 0.001, threads=1)
        except Failure as failure:
            if failure.status != STATUS_NO_POCL:
                raise
            raise NoPocl("it is not among the OpenCL platforms") from failure
        return program

    def run_on_pocl(self, program: Path, scale: float, threads: int) -> dict[str, Timing]:
        # PoCL 4 renamed the variable.
        limits = dict.fromkeys(["POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"], str(threads))
        output = self.call(
            [program, str(scale)], {**LAUNCHES, **limits, "OPENCL_SOURCE": str(HERE / "kernels.cl")}
        )
        described = re.search(rf"^PoCL (.*), threads: {threads}$", output, re.MULTILINE)
        if not described:
            raise Failure(f"PoCL did not take the limit of {threads} threads\n{output}")
        self.pocl_version = described[1]
        return read_timings(output)

    def run_kernels(
        self, program: Path, scale: float, *options: str, variables: Mapping[str, str] | None = None
    ) -> dict[str, Timing]:
        command: list[Word] = [self.ptxemu, "run", *options, program, str(scale)]
        return read_timings(self.call(command, {**LAUNCHES, **(variables or {})}))

    def run_job(self, job: str, count: int, *options: str) -> Cost:
        output = self.call([self.ptxemu, "run", *options, self.program("overheads"), job, str(count)])
        seconds, peak_kib, _ = output.split()
        return Cost(float(seconds), int(peak_kib))

"""Fixtures that drive the gdb on PATH and conda-forge's, from GDB_CONDA or from scripts/test."""

import os
import signal
import subprocess
from contextlib import contextmanager

import pytest
from conftest import HANG_S
from debugging import with_conda_gdb


@pytest.fixture(params=["system", "conda"])
def gdb_environment(request, environment):
    return with_conda_gdb(environment) if request.param == "conda" else environment


@pytest.fixture
def gdb(build_dir, gdb_environment, tmp_path):
    """gdb([PROGRAM, ARG...], COMMAND...) gives all that `ptxemu gdb` printed."""

    def session(program, *commands, options=(), stdin="", launcher=(), env=None):
        words = [word for command in commands for word in ("-ex", command)]
        return subprocess.run(
            [*launcher, build_dir / "bin/ptxemu", "gdb", *options, "-nx", "-batch", *words, *program],
            env=gdb_environment | (env or {}),
            cwd=tmp_path,
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=HANG_S,
            check=False,
        ).stdout

    return session


@pytest.fixture
def start(build_dir, environment, tmp_path):
    """start(WORD...) is ptxemu in the background, with pipes."""

    @contextmanager
    def process(*words, env=environment, command="ptxemu"):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen(
            [build_dir / "bin" / command, *words], env=env, cwd=tmp_path, start_new_session=True, **pipes
        ) as child:
            try:
                yield child
            finally:
                if child.poll() is None:
                    os.killpg(child.pid, signal.SIGKILL)

    return process


@pytest.fixture(scope="session")
def threads(build):
    return build("debugger/threads.cu", "-g", "-G")

"""Small PTX kernels around one instruction, and a fixture that runs many of them at once.

A block's input is an image of its shared memory, and then the words i0, i1, ... of all its threads, word by
word. Its output is the words o0, o1, ... likewise, and then the shared memory again if asked for. The
input of all blocks, as the kernel left it, may follow that of the last.

Tests import this before they load it as a plugin, hence PYTEST_DONT_REWRITE.
"""

import os
import re
import struct
import subprocess
from dataclasses import dataclass, field
from itertools import product

import pytest

COUNTED = "mbarrier::complete_tx::bytes"
CLUSTER_SYNC = "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;"
# tests/isa/check-forms runs tests again, whose PTX has been to ptxas already.
IS_REPEAT = "FORMS_LOG" in os.environ or "FORM_TO_OMIT" in os.environ


@dataclass
class Kernel:
    # It may use i<n>, o<n>, the scratch registers w<n> (64 bits) and t<n>, and `image`'s address in `at`.
    body: str
    data: bytes
    inputs: int
    outputs: int
    image_bytes: int = 0
    returns_image: bool = False
    returns_input: bool = False
    threads: int = 32
    cluster: int = 0
    objects: list = field(default_factory=list)  # each prints as a line for isa/launcher.c

    @property
    def input_bytes(self):
        return self.image_bytes + 4 * self.threads * self.inputs

    @property
    def output_bytes(self):
        return 4 * self.threads * self.outputs + self.returns_image * self.image_bytes

    @property
    def blocks(self):
        return len(self.data) // self.input_bytes

    def copy_image(self, label, statements):
        return f"""
            bar.sync 0;
            shl.b32 t0, thread, 2;
        {label}:
            setp.lt.u32 more, t0, {self.image_bytes};
            cvt.u64.u32 w0, t0;
            add.u32 t1, at, t0;
            {statements}
            add.u32 t0, t0, {4 * self.threads};
            @more bra {label};
            bar.sync 0;"""

    def ptx(self, name):
        row = 4 * self.threads
        fill = "add.u64 w0, w0, from; @more ld.u32 t2, [w0]; @more st.shared.u32 [t1], t2;"
        dump = (
            f"add.u64 w0, w0, to; @more ld.shared.u32 t2, [t1]; @more st.u32 [w0+{row * self.outputs}], t2;"
        )
        used = sorted(set(map(int, re.findall(r"\bi(\d+)", self.body))))
        loads = "".join(f"ld.u32 i{n}, [own+{self.image_bytes + n * row}];" for n in used)
        directives = f".reqnctapercluster {self.cluster}" if self.cluster else ""
        stores = "".join(f"st.u32 [own+{n * row}], o{n};" for n in range(self.outputs))
        return f"""
        .entry {name}(.param .u64 input, .param .u64 output) {directives} {{
            .reg .b32 i<{self.inputs + 1}>, o<{self.outputs + 1}>, t<16>, thread, at;
            .reg .b64 w<32>, from, to, own;
            .reg .pred more;
            .shared .align 1024 .b8 image[{self.image_bytes or 4}];
            mov.u32 at, image; mov.u32 thread, %tid.x; mov.u32 t0, %ctaid.x;
            ld.param.u64 from, [input]; mad.wide.u32 from, t0, {self.input_bytes}, from;
            ld.param.u64 to, [output]; mad.wide.u32 to, t0, {self.output_bytes}, to;
            {self.copy_image("fill", fill) if self.image_bytes else ""}
            mad.wide.u32 own, thread, 4, from; {loads}
            {self.body}
            mad.wide.u32 own, thread, 4, to; {stores}
            {self.copy_image("dump", dump) if self.returns_image else ""}
        }}"""


def spellings(*patterns):
    """The opcodes that they stand for: a|b is either word, and a word after ? may be left out."""
    for pattern in patterns:
        choices = [[""] * (word[0] == "?") + word.lstrip("?").split("|") for word in pattern.split(".")]
        yield from (".".join(filter(None, words)) for words in product(*choices))


def await_bytes(mbarrier, count):
    """For a new mbarrier that expects one arrival."""
    return f"""mbarrier.arrive.expect_tx.shared.b64 _, [{mbarrier}], {count};
        waiting: mbarrier.try_wait.parity.shared.b64 more, [{mbarrier}], 0; @!more bra waiting;"""


def vector(letter, first, count):
    return "{" + ", ".join(f"{letter}{first + n}" for n in range(count)) + "}"


def words_of(data):
    return list(struct.unpack(f"<{len(data) // 4}I", data))


def bytes_of(words):
    return struct.pack(f"<{len(words)}I", *words)


@pytest.fixture
def launch(build, build_dir, run, tmp_path):
    """launch(KERNELS, gpu=, target=, path=) gives their outputs. With `assemble`, ptxas must accept them."""
    launcher = build("isa/launcher.c", "-cudart=none", f"-L{build_dir}/lib/ptxemu", "-lcuda")

    def start(kernels, gpu="h100", target="sm_90a", path="best", assemble=False, options=()):
        module = tmp_path / "module.ptx"
        entries = "".join(kernel.ptx(f"k{n}") for n, kernel in enumerate(kernels))
        module.write_text(f".version 8.8\n.target {target}\n.address_size 64\n{entries}\n")
        if assemble and not IS_REPEAT:
            command = ["ptxas", f"-arch={target}", "-O0", "-w", module, "-o", tmp_path / "module.cubin"]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            assert done.returncode == 0, done.stderr
        arguments = []
        for n, kernel in enumerate(kernels):
            (tmp_path / f"k{n}.in").write_bytes(kernel.data)
            (tmp_path / f"k{n}.objects").write_text("".join(f"{each}\n" for each in kernel.objects))
            arguments += [f"k{n}", kernel.blocks, kernel.threads, kernel.blocks * kernel.output_bytes]
        environment = {"PTXEMU_INTERNAL_PATH": path} if path != "best" else {}
        return run(launcher, module, *arguments, options=["--gpu", gpu, *options], env=environment)

    def launch_kernels(kernels, **how):
        outcome = start(kernels, **how)
        assert outcome.status == 0 and not outcome.findings, outcome.stderr
        return [
            (tmp_path / f"k{n}.out").read_bytes()
            + (tmp_path / f"k{n}.in").read_bytes() * kernel.returns_input
            for n, kernel in enumerate(kernels)
        ]

    launch_kernels.unchecked = start
    return launch_kernels

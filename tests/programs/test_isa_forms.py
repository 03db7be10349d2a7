"""Forms that no larger test uses, with results worked out from the manual; and forms that are refused."""

import re
from pathlib import Path

import pytest
from isa_kernels import COUNTED, Kernel, await_bytes, bytes_of, words_of

pytest_plugins = ["isa_kernels"]

ONE, TWO, THREE, BEYOND = 0x3C00, 0x4000, 0x4200, 0x7FF7  # f16; the last is what lies outside a tensor
MBARRIER = "mbarrier.init.shared.b64 [image], 3;"
FLAG = "selp.u32 o0, 1, 0, more;"
HINTS = """prefetch.global.L2 [from]; prefetchu.L1 [from]; applypriority.global.L2::evict_normal [from], 128;
    discard.global.L2 [to], 128; cp.async.bulk.prefetch.L2.global [from], 16; pmevent 1; nanosleep.u32 20;
    cp.async.bulk.prefetch.tensor.1d.L2.global [from, {0}];
    griddepcontrol.launch_dependents; griddepcontrol.wait; pmevent.mask 3;
    setmaxnreg.dec.sync.aligned.u32 24; setmaxnreg.inc.sync.aligned.u32 40;"""
FENCES = """membar.cta; membar.gl; membar.sys; membar.proxy.alias; fence.proxy.alias;
    fence.proxy.async::generic.acquire.sync_restrict::shared::cluster.cluster;
    fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster;"""
HINTED_LOAD = "ld.global.L2::cache_hint.u32 o0, [from+16], w0;"
HALVES = ".reg .b16 h<4>; mov.b32 {h0, h1}, i0; mov.b32 {h2, h3}, i1;"

# One thread runs each. Its inputs i0 and i1 are also the words at from+16 and from+20. The result is o0.
CASES = [
    ("ldu.global.u32 o0, [from+20];", (1, 2), 2),
    (HINTS + "ld.global.u32 o0, [from+16];", (7, 0), 7),
    ("st.global.u32 [from], i0;" + FENCES + "ld.global.u32 o0, [from];", (7, 0), 7),
    ("createpolicy.fractional.L2::evict_last.b64 w0, 0.5;" + HINTED_LOAD, (7, 0), 7),
    ("createpolicy.range.global.L2::evict_last.b64 w0, [from], 8, 16;" + HINTED_LOAD, (7, 0), 7),
    ("createpolicy.cvt.L2.b64 w0, from;" + HINTED_LOAD, (7, 0), 7),
    (
        """stacksave.u32 t0; alloca.u32 t1, 8; st.local.u32 [t1], i0; alloca.u32 t2, 8;
        st.local.u32 [t2], i1; ld.local.u32 o0, [t1]; stackrestore.u32 t0;
        alloca.u32 t2, 8; sub.u32 t2, t2, t1; add.u32 o0, o0, t2;""",
        (7, 9),
        7,
    ),
    (
        "mov.u32 o0, 5; ways: .branchtargets one, two; brx.idx.uni i0, ways; one: mov.u32 o0, 6; two:",
        (1, 0),
        5,
    ),
    ("st.u32 [to], i0; mov.u32 o0, 0; ret.uni;", (7, 0), 7),
    ("st.u32 [to], i0; mov.u32 o0, 0; exit;", (7, 0), 7),
    (
        "cp.async.ca.shared::cta.global [image], [from+20], 4; cp.async.wait_all; ld.shared.u32 o0, [image];",
        (1, 2),
        2,
    ),
    (
        f""".shared .b64 bar; st.u32 [from+4], i0; mbarrier.init.shared.b64 [bar], 1; fence.proxy.async;
        cp.async.bulk.shared::cta.global.{COUNTED} [image], [from], 16, [bar]; {await_bytes("bar", 16)}
        ld.shared.u32 o0, [image+4];""",
        (7, 0),
        7,
    ),
    (
        """st.shared.u32 [image], i0; fence.proxy.async;
        cp.async.bulk.global.shared::cta.bulk_group [from], [image], 16;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0; st.shared.u32 [image], i1;
        cp.async.bulk.wait_group 0; ld.u32 o0, [from];""",
        (7, 9),
        7,
    ),
    (
        MBARRIER
        + """mbarrier.arrive_drop.noComplete.shared.b64 w0, [image], 2; mbarrier.arrive.shared.b64 _, [image];
        mbarrier.test_wait.parity.shared.b64 more, [image], 0;"""
        + FLAG,
        (0, 0),
        1,
    ),
    ("getctarank.shared::cluster.u32 t0, at; add.u32 o0, t0, i0;", (7, 0), 7),
    ("fma.rn.oob.f16x2 o0, i0, i1, i1;", (BEYOND << 16 | TWO, ONE << 16 | ONE), THREE),
    ("fma.rn.oob.relu.bf16x2 o0, i0, i1, i0;", (0x3F803F80, BEYOND << 16 | 0x3F80), 0x4000),
    ("fma.rn.oob.f16x2 o0, i0, i1, i1;", (0x7E007FFF, 0), 0x7FFF7FFF),
    (HALVES + "add.cc.u32 t0, -1, 1; addc.u16 h0, h0, h2; mov.b32 o0, {h0, h1};", (0x5FFFF, 2), 0x50002),
    (HALVES + "sub.cc.u32 t0, 0, 1; subc.s16 h0, h0, h2; mov.b32 o0, {h0, h1};", (1, 2), 0xFFFE),
    (
        HALVES + "add.cc.u32 t0, -1, 1; madc.hi.u16 h0, h0, h2, h3; mov.b32 o0, {h0, h1};",
        (0x8000, 0x100006),
        0x14,
    ),
    ("mov.b64 w0, {i0, i1}; rcp.rn.ftz.f64 w0, w0; mov.b64 {t0, o0}, w0;", (0, 0x800F0000), 0xFFF00000),
    ("multimem.ld_reduce.relaxed.sys.global.max.s32 o0, [from+20];", (1, 2), 2),
    ("multimem.ld_reduce.add.acc::f32.v2.f16x2 {t0, o0}, [from+16];", (ONE, TWO), TWO),
    ("multimem.st.release.gpu.v2.f32 [from+16], {i1, i0}; ld.u32 o0, [from+20];", (1, 2), 1),
    ("multimem.red.xor.b32 [from+16], i1; ld.u32 o0, [from+16];", (6, 3), 5),
    (
        "multimem.red.add.f16x2 [from+16], i1; ld.u32 o0, [from+16];",
        (ONE << 16 | 1, TWO << 16 | 1),
        THREE << 16 | 2,
    ),
    (
        MBARRIER
        + "mbarrier.arrive.shared.b64 w0, [image], 2; mbarrier.test_wait.shared.b64 more, [image], w0;"
        + FLAG,
        (0, 0),
        0,
    ),
    (
        MBARRIER
        + """mbarrier.arrive_drop.shared.b64 _, [image], 2; mbarrier.arrive.shared.b64 _, [image];
        mbarrier.arrive.shared.b64 w0, [image]; mbarrier.test_wait.shared.b64 more, [image], w0;"""
        + FLAG,
        (0, 0),
        1,
    ),
]

# Moves the 16 bytes at `image` to `from`.
BULK = """st.shared.u32 [image], i0; st.u32 [from], i1; fence.proxy.async; {} [from], [image], 16;
    cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; ld.u32 o0, [from];"""
# ptxas 13.0 cannot judge these: it has dropped generic addresses of 32 bits, and is older than ISA 9.1.
UNASSEMBLED_CASES = [
    (
        "st.shared.u32 [at], i0; cvta.shared.u32 t0, at; cvta.to.shared.u32 t1, t0; ld.shared.u32 o0, [t1];",
        (7, 0),
        7,
    ),
    (BULK.format("multimem.cp.async.bulk.global.shared::cta.bulk_group"), (4, 5), 4),
    (BULK.format("multimem.cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32"), (4, 5), 9),
]


def alone(body, inputs=(0, 0)):
    return Kernel(body, bytes(16) + bytes_of(inputs), 2, 1, 16, threads=1)


@pytest.mark.parametrize("cases", [CASES, UNASSEMBLED_CASES])
def test_worked_examples(launch, cases):
    outputs = launch([alone(body, inputs) for body, inputs, _ in cases], assemble=cases is CASES)
    for (body, _, expected), output in zip(cases, outputs, strict=True):
        assert words_of(output) == [expected], body


@pytest.mark.parametrize("opcode", ["trap", "brkpt"])
def test_traps_without_a_debugger(launch, opcode):
    assert [finding["kind"] for finding in launch.unchecked([alone(f"{opcode};")]).errors] == ["trap"]


GAPS = re.findall(
    r'GAP\(.*,\s+"(.*)"\)', (Path(__file__).parents[1] / "isa" / "instructions.def").read_text()
)


@pytest.mark.parametrize("statement", GAPS)
def test_what_is_not_done_is_refused_by_name_when_reached(launch, statement):
    kernels = [alone(f"setp.ne.u32 more, i0, 0; @more {statement};", (reached, 0)) for reached in (0, 1)]
    [finding] = launch.unchecked(kernels, gpu="b200", target="sm_100a").errors
    assert (finding["kind"], finding["kernel"]) == ("unsupported", "k1")
    assert statement.split()[0] in finding["message"]


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("cvt.sat.s32.u16 t0, t1", "every value fits"),
        ("red.add.v8.f32 [to], {t0, t0, t0, t0, t0, t0, t0, t0}", "more than 128 bits"),
        ("multimem.st.f16 [to], t0", "at least 32 bits"),
        ("add.ftz.ftz.f32 t0, t0, t0", "exclude each other"),
    ],
)
def test_what_ptxas_refuses_is_explained(launch, statement, reason):
    assert reason in launch.unchecked([alone(statement + ";")]).stderr

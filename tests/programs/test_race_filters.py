"""A plain read that only decides whether to run an atomic on the same word is a warning, not an error."""

import pytest

LOAD = "ld.global.u32 %seen, [%best];"
TEST = LOAD + "setp.gt.u32 %better, %thread, %seen;"
ATOMIC = "atom.global.max.u32 %old, [%best], %thread;"
KEEP = "st.global.u32 [%own + 4], %seen;"
KERNEL = """
.version 8.0
.target sm_80
.address_size 64
.visible .entry greatest(.param .u64 best)
{{
    .reg .pred %better;
    .reg .b32 %thread, %seen, %old;
    .reg .b64 %best, %own;
    ld.param.u64 %best, [best];
    mov.u32 %thread, %tid.x;
    mad.wide.u32 %own, %thread, 4, %best;
    {body}
    ret;
}}
"""


@pytest.mark.parametrize(
    ("body", "severity"),
    [
        (f"{TEST} @%better {ATOMIC}", "warning"),
        (f"{TEST} @!%better bra DONE; {ATOMIC} {KEEP} DONE:", "warning"),
        (f"{TEST} @%better {ATOMIC} {TEST} @%better {ATOMIC}", "warning"),
        (f"{LOAD} {ATOMIC} {KEEP}", "error"),
        (f"{ATOMIC} {TEST} @%better {KEEP}", "error"),
        (f"{TEST} @%better st.global.u32 [%best], %thread;", "error"),
    ],
)
def test_only_a_read_that_guards_the_atomic_is_tolerated(ptxemu, tmp_path, body, severity):
    (tmp_path / "kernel.ptx").write_text(KERNEL.format(body=body))
    outcome = ptxemu("launch", "kernel.ptx", "greatest", "--grid", 1, "--block", 64, "i32:range:65")
    assert f"{severity}: race on global memory" in outcome.stderr
    assert outcome.status == (severity == "error"), outcome.stderr

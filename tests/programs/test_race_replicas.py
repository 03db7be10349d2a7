"""Triton's threads may all load an element that one of them then stores, or all store it to shared memory."""

import pytest

LOAD = "ld.global.u32 %loaded, [%cell]; add.u32 %value, %loaded, 1;"
STORE = "@%owns st.global.u32 [%cell], %value;"
SHARE = "st.shared.u32 [word], %thread;"
LAST_BLOCK_FIRST = "bra FIRST; LAST: {last} bra DONE; FIRST: {first} bra LAST; DONE:"
KERNEL = """
.version 8.0
.target sm_80
.address_size 64
.file 1 "{source}"
.visible .entry update(.param .u64 cell) .reqntid 64
{{
    .reg .pred %owns;
    .reg .b32 %thread, %loaded, %value;
    .reg .b64 %cell;
    .shared .u32 word;
    .loc 1 1 0
    ld.param.u64 %cell, [cell];
    mov.u32 %thread, %tid.x;
    setp.eq.u32 %owns, %thread, 0;
    mov.u32 %value, 7;
    {body}
    @%owns st.global.u32 [%cell + 4], %value;
    ret;
}}
"""


@pytest.mark.parametrize(
    ("source", "body", "blocks", "races"),
    [
        ("kernel.py", LOAD + STORE, 1, False),
        ("kernel.py", STORE + LOAD, 1, True),
        ("kernel.py", LAST_BLOCK_FIRST.format(first=LOAD, last=STORE), 1, False),
        ("kernel.py", LAST_BLOCK_FIRST.format(first=STORE, last=LOAD), 1, True),
        ("kernel.py", f".loc 1 3 0\n{STORE}\n.loc 1 2 0\n{LOAD}", 1, False),
        ("kernel.py", f".loc 1 2 0\n{STORE}\n.loc 1 3 0\n{LOAD}", 1, True),
        ("kernel.py", LOAD + STORE, 2, True),
        ("kernel.cu", LOAD + STORE, 1, True),
        ("kernel.py", SHARE, 1, False),
        ("kernel.py", SHARE + "ld.shared.u32 %value, [word];", 1, True),
        ("kernel.cu", SHARE, 1, True),
    ],
)
def test_only_replicas_in_a_block_of_triton_are_allowed(ptxemu, tmp_path, source, body, blocks, races):
    (tmp_path / "kernel.ptx").write_text(KERNEL.format(source=source, body=body))
    outcome = ptxemu(
        "launch", "--check", "race", "kernel.ptx", "update", "--grid", blocks, "--block", 64, "i32:range:2"
    )
    assert (outcome.status, "race on " in outcome.stderr) == (int(races), races), outcome.stderr

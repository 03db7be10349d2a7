"""A shuffle or a vote orders the lanes of a warp, whichever handler runs it."""

import pytest

KERNEL = """
.version 8.0
.target sm_80
.address_size 64
.visible .entry overwrite(.param .u64 out)
{{
    .reg .pred %last, %any;
    .reg .b32 %lane, %seen, %other;
    .reg .b64 %out;
    .shared .u32 word;
    ld.param.u64 %out, [out];
    mov.u32 %lane, %tid.x;
    mov.u32 %other, %lane;
    setp.eq.u32 %last, %lane, 31;
    @%last st.shared.u32 [word], 1;
    bar.sync 0;
    ld.shared.u32 %seen, [word];
    {collective}
    @%last st.shared.u32 [word], %other;
    mad.wide.u32 %out, %lane, 4, %out;
    st.global.u32 [%out], %seen;
    ret;
}}
"""


@pytest.mark.parametrize(
    "collective",
    [
        "",
        "shfl.sync.up.b32 %other, %lane, 1, 0, -1;",
        "shfl.sync.down.b32 %other, %lane, 1, 31, -1;",
        "shfl.sync.bfly.b32 %other, %lane, 1, 31, -1;",
        "shfl.sync.idx.b32 %other, %lane, 3, 31, -1;",
        "shfl.sync.bfly.b32 %other, %lane, %lane, 31, -1;",
        "vote.sync.ballot.b32 %other, %last, -1;",
        "redux.sync.add.u32 %other, %lane, -1;",
    ],
)
def test_a_store_may_follow_the_other_lanes_loads(ptxemu, tmp_path, collective):
    (tmp_path / "kernel.ptx").write_text(KERNEL.format(collective=collective))
    outcome = ptxemu("launch", "kernel.ptx", "overwrite", "--grid", 1, "--block", 32, "i32:range:32")
    races = not collective
    assert (outcome.status, "race on " in outcome.stderr) == (int(races), races), outcome.stderr

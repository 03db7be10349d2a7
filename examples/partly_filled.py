"""A Triton kernel leaves the last row of a tensor unwritten, and PyTorch then adds it up."""

import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def fill(target: tl.tensor, count: int, BLOCK: tl.constexpr) -> None:
    i = tl.arange(0, BLOCK)
    tl.store(target + i, 1, mask=i < count)


y = torch.empty(10, 10, device="cuda")
fill[(1,)](y, 90, BLOCK=128)
print(y.sum())

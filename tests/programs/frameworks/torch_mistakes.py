"""Wrong programs. Each line that a finding is to name ends with a tag."""

import threading

import torch
import triton
import triton.language as tl
from scenarios import main, scenario


@triton.jit
def fill(target, count, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(target + i, 1, mask=i < count)  # @store


class Nested(torch.nn.Sequential):
    """More frames of PyTorch's than a stack holds."""

    def __init__(self, depth):
        super().__init__(torch.nn.ReLU())
        for _ in range(depth):
            self[0] = torch.nn.Sequential(self[0])


@scenario
def sum_of_unwritten():
    y = torch.empty(10, 10, device="cuda")  # @empty
    fill[(1,)](y, 90, BLOCK=128)
    y[:9].sum()
    y.sum()  # @sum


@scenario
def unwritten_after_moves():
    y = torch.empty(100, device="cuda")
    fill[(1,)](y, 90, BLOCK=128)
    moved = torch.cat([y, y[:10]]).flip(0).double()  # @moved
    moved[:10].sum(), moved[20:].sum()
    Nested(20)(moved)  # @nested


@scenario
def missing_wait_stream():
    x = torch.zeros(64, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        x.add_(1)  # @side
    x.mul(2)  # @unordered


@scenario
def overrun():
    waiting = threading.Thread(target=threading.Event().wait, daemon=True)  # as a progress bar would start
    waiting.start()
    pinned, graph = torch.ones(8).pin_memory(), torch.cuda.CUDAGraph()
    kept = pinned.to("cuda", non_blocking=True)
    with torch.cuda.graph(graph):
        kept = kept + 1
    y = torch.ones(4, 32, device="cuda", dtype=torch.half) * 2  # @result
    fill[(1,)](y, 129, BLOCK=256)
    try:
        print(y.sum())
    except torch.AcceleratorError as error:
        print("raised", error)
    del y, kept, pinned, graph


@scenario
def overrun_in_graph():
    fill[(1,)](torch.empty(1, device="cuda"), 1, BLOCK=256)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = torch.empty(128, device="cuda")  # @captured
        fill[(1,)](y, 129, BLOCK=256)
    graph.replay()


main()

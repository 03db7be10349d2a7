"""Right programs with kernels of their own, which are emulated. The oracle is PyTorch on the CPU."""

import copy

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from scenarios import main, scenario
from torch import nn
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

torch.manual_seed(0)


def close(on_card, on_cpu, tolerance=1e-4):
    torch.testing.assert_close(on_card, on_cpu, atol=tolerance, rtol=tolerance, check_device=False)


def gradients(model):
    return [parameter.grad for parameter in model.parameters()]


@triton.jit
def square_kernel(source, target, count, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(source + i, mask=i < count)
    tl.store(target + i, x * x, mask=i < count)  # @store


@torch.library.custom_op("scenarios::square", mutates_args=())
def square(x: torch.Tensor) -> torch.Tensor:
    x = x.contiguous()
    y = torch.empty_like(x)
    square_kernel[(triton.cdiv(x.numel(), 64),)](x, y, x.numel(), BLOCK=64)
    return y


square.register_fake(lambda x: x.new_empty(x.shape))
square.register_autograd(
    lambda context, gradient: 2 * context.saved_tensors[0] * gradient,
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)


@scenario
def triton_kernel():
    x = torch.randn(10, 10, device="cuda")
    close(square(x.t()) + 1, x.cpu().t() ** 2 + 1)


@scenario
def custom_operator():
    x = torch.randn(100, device="cuda", dtype=torch.double, requires_grad=True)
    torch.library.opcheck(square, (x,))
    assert torch.autograd.gradcheck(square, (x,), fast_mode=True)


@scenario
def kernels_and_operators_in_a_graph():
    x, graph = torch.ones(100, device="cuda"), torch.cuda.CUDAGraph()
    square(x)
    with torch.cuda.graph(graph):
        y = square(square(x + 1) - 1).sum()
    for value in 1, 2:
        x.fill_(value)
        graph.replay()
        assert y == 100 * ((value + 1) ** 2 - 1) ** 2


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution, self.norm, self.linear = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Linear(16, 16)

    def forward(self, images):
        x = self.linear(self.norm(self.convolution(images)).relu().flatten(2)).unsqueeze(1)
        return F.scaled_dot_product_attention(x, x, x, is_causal=True).tanh().square().mean()


@scenario
def compiled_model():
    model, images = Model(), torch.randn(2, 3, 6, 6)
    twin = copy.deepcopy(model).to("cuda", memory_format=torch.channels_last)
    losses = torch.compile(twin, fullgraph=True)(images.cuda()), model(images)
    close(*losses)
    for loss in losses:
        loss.backward()
    close(gradients(twin), gradients(model))


@scenario
def compiled_into_graphs():
    model = nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.Linear(8, 8))
    twin = copy.deepcopy(model).cuda()
    compiled = torch.compile(twin, mode="reduce-overhead")
    for calls in 1, 1, 1, 2, 2, 2, 1:  # a second call before the backward pass starts a branch of graphs
        torch.compiler.cudagraph_mark_step_begin()
        inputs = torch.randn(calls, 4, 8)
        for function, module, device in (compiled, twin, "cuda"), (model, model, "cpu"):
            module.zero_grad()
            sum(function(x.to(device)).square().sum() for x in inputs).backward()
        close(gradients(twin), gradients(model))
    manager = torch._inductor.cudagraph_trees.get_manager(0, create_if_none_exists=False)
    assert manager.new_graph_id().id >= 2


@scenario
def flex_attention_kernel():
    q, k, v = (torch.randn(1, 2, 128, 16, device="cuda", dtype=torch.half) for _ in range(3))
    mask = create_block_mask(lambda batch, head, query, key: query >= key, None, None, 128, 128, "cuda")
    expected = F.scaled_dot_product_attention(*(x.cpu().float() for x in (q, k, v)), is_causal=True)
    close(torch.compile(flex_attention)(q, k, v, block_mask=mask).float(), expected, 4e-3)


main()

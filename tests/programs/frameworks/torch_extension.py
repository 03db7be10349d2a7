"""A C++ extension and its tests."""

from pathlib import Path

import torch
from scenarios import main, scenario
from torch.utils.cpp_extension import load

extension = load("scenario_extension", [Path(__file__).with_suffix(".cu")], is_python_module=False)
softplus = torch.ops.scenarios.softplus
torch.library.register_fake("scenarios::softplus", lambda x, extra: x.new_empty(x.shape))
torch.library.register_autograd(
    "scenarios::softplus",
    lambda context, gradient: (gradient * context.saved_tensors[0].sigmoid(), None),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(inputs[0]),
)


@scenario
def each_type():
    for dtype in torch.half, torch.float, torch.double:
        x = torch.randn(7, 30, device="cuda", dtype=dtype).t()
        torch.testing.assert_close(softplus(x, 0).cpu(), torch.nn.functional.softplus(x.cpu()))


@scenario
def gradients():
    x = torch.randn(5, device="cuda", dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(softplus, (x, 0))
    torch.library.opcheck(softplus, (x, 0))


@scenario
def overrun():
    softplus(torch.ones(3, 5, device="cuda"), 1).cpu()  # @call


main()

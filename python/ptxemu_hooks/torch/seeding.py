"""Random operators follow the seed and offset of the card's generator, though not with a card's numbers."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import torch

from ptxemu_hooks.torch.operator import Arguments, Operator

OFFSET_STEP = 4  # PyTorch takes only multiples of it

default_generator_lock = threading.Lock()


def draw_seed(generator: torch.Generator | None) -> int:
    if generator is None:
        generator = torch.cuda.default_generators[torch._C._cuda_getDevice()]
    if generator.device.type != "cuda":
        raise RuntimeError(f"Expected a 'cuda' device type for generator but found '{generator.device.type}'")
    offset = generator.get_offset()
    generator.set_offset(offset + OFFSET_STEP)
    return hash((generator.initial_seed(), offset))


def with_card_seed(
    kernel: Callable[[Operator, Arguments], Any], operator: Operator, arguments: Arguments
) -> Any:
    seed = draw_seed(arguments.get("generator"))
    if "generator" in operator.names:
        return kernel(operator, arguments | {"generator": torch.Generator("cpu").manual_seed(seed)})
    with default_generator_lock:
        state = torch.default_generator.get_state()
        torch.default_generator.manual_seed(seed)
        try:
            return kernel(operator, arguments)
        finally:
            torch.default_generator.set_state(state)

"""Times distilgpt2's forward pass on the card and on PyTorch's CPU backend, in turns. Run it under ptxemu.

usage: language_model.py ROUNDS TOKENS...
"""

import copy
import sys
import time
from typing import Any

import torch
from transformers import AutoModelForCausalLM

# With one thread, CPU time leaves out whatever else the machine is doing.
clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter


def timed(model: Any, tokens: torch.Tensor) -> tuple[float, torch.Tensor]:
    tokens = tokens.to(model.device)
    start = clock()
    with torch.no_grad():
        logits = model(tokens).logits
    torch.cuda.synchronize()
    return clock() - start, logits.cpu()


def main() -> None:
    rounds, *lengths = map(int, sys.argv[1:])
    loaded = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    models = copy.deepcopy(loaded).cuda(), copy.deepcopy(loaded)
    for length in lengths:
        tokens, best = torch.randint(loaded.config.vocab_size, (1, length)), [float("inf")] * 2
        for _ in range(rounds + 1):  # the first touches new pages
            seconds, logits = zip(*(timed(model, tokens) for model in models), strict=True)
            best = list(map(min, best, seconds))
        torch.testing.assert_close(*logits, atol=1e-2, rtol=1e-4)
        print(f"tokens_{length} {best[0]} {best[1]} {best[0] / best[1]:.2f} ok")


if __name__ == "__main__":
    main()

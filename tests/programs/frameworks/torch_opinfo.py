"""Holds the operators on the card to those on the CPU, forward and backward, over the table of operators and
samples (OpInfo) that comes with PyTorch. Run it under ptxemu."""

import argparse
import itertools
import sys
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

# Their values are not the CPU's on any card, so only shapes and types are compared.
UNPREDICTABLE = (
    *("bernoulli", "cauchy", "dropout", "empty", "exponential", "fractional_max_pool", "geometric"),
    *("lowrank", "multinomial", "normal", "rand", "rrelu", "uniform"),
)


def on_cpu(value):
    """Keeps strides and offsets, which some operators see."""
    if not isinstance(value, torch.Tensor):
        is_card = isinstance(value, (str, torch.device)) and str(value).startswith("cuda")
        return "cpu" if is_card else value
    data = value.detach()
    if data.layout == torch.strided and not data.is_conj():
        storage = data.untyped_storage().cpu() if data.is_cuda else data.untyped_storage().clone()
        data = torch.empty(0, dtype=data.dtype).set_(
            storage, data.storage_offset(), data.shape, data.stride()
        )
    return data.cpu().requires_grad_(value.requires_grad)


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def results_and_gradients(entry, sample, first, rest, options):
    result = entry(first, *rest, **options)
    inputs = [tensor for tensor in tensors_in((first, rest, options)) if tensor.requires_grad]
    outputs = [tensor for tensor in tensors_in(sample.output_process_fn_grad(result)) if tensor.requires_grad]
    if not inputs or not outputs:
        return result, ()
    outputs = [output.to_dense() for output in outputs]
    weights = [torch.linspace(1, 2, output.numel()).view(output.shape).to(output) for output in outputs]
    return result, torch.autograd.grad(outputs, inputs, weights, allow_unused=True)


def expected_of(entry, sample, first, rest, options):
    if entry.name.startswith("jiterator"):  # these are kernels from strings, with references in Python
        results = entry.ref(first, *rest, **options)
        return tree_map(torch.as_tensor, results)
    if entry.name == "_softmax_backward_data" and rest[2] != first.dtype:  # only a card narrows here
        entry = lambda *given: torch._softmax_backward_data(*given[:3], first.dtype).to(rest[2])  # noqa: E731
    return results_and_gradients(entry, sample, first, rest, options)


def has_dropout(entry, sample):
    return sample.args[9] if "multi_head_attention" in entry.name else sample.kwargs.get("dropout_p")


def check_factors(entry, sample):
    """The CPU has no LU without pivoting, so the factors are multiplied instead."""
    results = [result.detach().cpu() for result in entry(sample.input, **sample.kwargs)]
    _, lower, upper = results if entry.name == "linalg.lu" else torch.lu_unpack(*results[:2])
    torch.testing.assert_close(lower @ upper, sample.input.detach().cpu(), atol=1e-3, rtol=1e-3)


def compare(entry, sample, dtype):
    if sample.kwargs.get("pivot") is False:
        return check_factors(entry, sample)
    given = sample.input, sample.args, sample.kwargs
    for_cpu = tree_map(on_cpu, given)
    ours = tree_leaves(results_and_gradients(entry, sample, *given))
    is_predictable = not has_dropout(entry, sample) and not any(word in entry.name for word in UNPREDICTABLE)
    theirs = tree_leaves(expected_of(entry, sample, *for_cpu))
    tolerance = max(1e-4, 8 * torch.finfo(dtype).eps) if dtype.is_floating_point or dtype.is_complex else 0
    for mine, expected in zip(ours, theirs, strict=True):
        if not isinstance(mine, torch.Tensor):
            assert mine == expected or not is_predictable or mine != mine, (mine, expected)
        elif is_predictable:
            torch.testing.assert_close(mine.cpu(), expected, atol=tolerance, rtol=tolerance, equal_nan=True)
        else:
            assert (mine.shape, mine.dtype) == (expected.shape, expected.dtype)


def problem_with(entry, dtype, count):
    has_gradients = entry.supports_autograd and dtype in entry.supported_backward_dtypes("cuda")
    try:
        samples = entry.sample_inputs("cuda", dtype, requires_grad=has_gradients)
        for sample in itertools.islice(samples, count):
            compare(entry, sample, dtype)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="entries to run (default: all)")
    parser.add_argument("--samples", type=int, default=8, help="at most this many of each (default: 8)")
    parser.add_argument("--dtype", default="float32")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    dtype = getattr(torch, options.dtype)
    entries = [
        entry
        for entry in op_db
        if entry.supports_dtype(dtype, "cuda") and entry.supports_dtype(dtype, "cpu")
        if not options.names or entry.full_name in options.names
    ]
    problems = 0
    for entry in entries:
        if problem := problem_with(entry, dtype, options.samples):
            problems += 1
            print(f"{entry.full_name}: {problem}", flush=True)
    print(f"{len(entries) - problems} of {len(entries)} entries agree")
    sys.exit(problems > len(entries) / 100)


main()

"""What an operator does with each of its arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ptxemu_hooks.torch import runtime
from ptxemu_hooks.torch.runtime import MAY_READ, READS, WRITES

Arguments = dict[str, Any]


def table(rows: Mapping[str, str]) -> dict[str, set[str]]:
    """From the operators for each list of parameters, to the parameters of each operator."""
    return {name: set(parameters.split()) for parameters, names in rows.items() for name in names.split()}


# An operator's in-place form shares its row in these tables.

# What is only moved or picked from. Unwritten elements are no mistake there, and make the result unwritten.
MOVED = table(
    {
        "self": "channel_shuffle flip gather im2col index index_select masked_select reflection_pad1d "
        "reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d replication_pad3d roll "
        "split_with_sizes_copy take tril triu",
        "src": "copy _foreach_copy",
        "self src": "scatter scatter_add scatter_reduce",
        "self source": "index_add index_copy index_reduce masked_scatter put",
        "self value": "index_fill masked_fill",
        "self values": "_index_put_impl",
        "self other": "where",
        "tensors": "cat _chunk_cat",
    }
)
# What is written and not read, besides `out` arguments.
OVERWRITTEN = table(
    {
        "self": "bernoulli cauchy copy exponential fill geometric log_normal normal random uniform zero "
        "_foreach_copy _foreach_zero _philox_normal _philox_uniform",
        "values indices": "_cummax_helper _cummin_helper",
        "noise": "rrelu_with_noise",
    }
)
# What is written though the schema does not say so.
UPDATED = table(
    {
        "running_mean running_var": "batch_norm_gather_stats_with_counts batch_norm_update_stats "
        "native_batch_norm"
    }
)
# What is read only in part, or only for its shape.
PARTLY_READ = table(
    {
        "A": "linalg_cholesky_ex _cholesky_solve_helper _linalg_eigh triangular_solve",
        "self": "cholesky_inverse linalg_solve_triangular",
        "input weight": "convolution_backward",
        "key value": "_efficient_attention_forward _flash_attention_forward",
    }
)
# Parameters that take tensors of the CPU's on a card too.
ON_CPU = {"cpu_nested_shape_example", "input_lengths", "scalars", "target_lengths"}


@dataclass(frozen=True)
class Parameter:
    """One that holds tensors."""

    name: str
    c_name: int
    access: int
    is_moved: bool
    is_single: bool
    may_be_on_cpu: bool


def access_of(family: str, argument: torch.Argument) -> int:
    name = argument.name
    is_written = bool(argument.alias_info and argument.alias_info.is_write) or name in UPDATED.get(family, ())
    if argument.is_out or (is_written and name in OVERWRITTEN.get(family, ())):
        return WRITES
    is_computed_with = name not in MOVED.get(family, ()) and name not in PARTLY_READ.get(family, ())
    return (READS if is_computed_with else MAY_READ) | (WRITES if is_written else 0)


def parameter_of(family: str, argument: torch.Argument) -> Parameter:
    name, type_name = argument.name, str(argument.type)
    return Parameter(
        name,
        runtime.immortal(name),
        access_of(family, argument),
        is_moved=name in MOVED.get(family, ()),
        is_single="List" not in type_name,
        may_be_on_cpu=name in ON_CPU or type_name == "List[Optional[Tensor]]",  # the indices of x[...]
    )


class Operator:
    def __init__(self, qualified_name: str) -> None:
        packet_name, _, overload_name = qualified_name.partition(".")
        self.name = packet_name.removeprefix("aten::")
        self.family = self.name.removesuffix("_")
        self.c_name = runtime.immortal(packet_name)
        self.overload = getattr(getattr(torch.ops.aten, self.name), overload_name or "default")
        schema, tags = self.overload._schema, self.overload.tags
        self.names = [argument.name for argument in schema.arguments]
        self.parameters = [parameter_of(self.family, a) for a in schema.arguments if "Tensor" in str(a.type)]
        self.moves = self.family in MOVED
        self.is_random = torch.Tag.nondeterministic_seeded in tags or "generator" in self.names
        self.takes_numbers = torch._C._should_allow_numbers_as_tensors(self.name)
        self.makes_results = any(not result.alias_info for result in schema.returns)
        self._needs_values = torch.Tag.dynamic_output_shape in tags or torch.Tag.data_dependent_output in tags

    def bind(self, positional: Sequence[Any], named: Arguments) -> Arguments:
        return dict(zip(self.names, positional, strict=False)) | named

    def access(self, parameter: Parameter, arguments: Arguments) -> int:
        if (
            parameter.name == "self"
            and self.family.startswith(("add", "badd"))
            and arguments.get("beta") == 0
        ):
            return parameter.access & WRITES
        return parameter.access

    def synchronizes(self, arguments: Arguments) -> bool:
        """Whether the host waits for it on a card, to learn a value or the size of a result."""
        if self.name == "index":
            return any(i is not None and i.dtype in (torch.bool, torch.uint8) for i in arguments["indices"])
        return self._needs_values and arguments.get("output_size") is None

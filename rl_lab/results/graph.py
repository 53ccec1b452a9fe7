"""A policy as one ONNX graph, from raw readings to the action in the environment's own units."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rl_lab.core.errors import UserError, import_extra
from rl_lab.envs.codec import Codec
from rl_lab.envs.codec.observations import Part
from rl_lab.envs.codec.spaces import dotted
from rl_lab.models.actor import Actor

OPSET, IR_VERSION = 18, 8
"""The lowest IR version that has this opset. Older runtimes refuse a higher one, whatever the graph holds."""


class WholePolicy(nn.Module):
    """`ObservationLayout.encode`, the actor's mode and `ActionCodec.decode`, on batches of tensors.

    With a memory, the carry is its last input and its last output.
    """

    def __init__(self, actor: Actor, codec: Codec) -> None:
        super().__init__()
        self.actor, self.codec = actor, codec

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        parts, actions = self.codec.observations.visible, self.codec.actions
        readings, carry = inputs[: len(parts)], inputs[-1] if self.actor.memory else None
        row = torch.cat([_flat(part, reading) for part, reading in zip(parts, readings, strict=True)], 1)
        unit, carry = self.actor.act(row, carry)
        outputs = []
        for where, held in actions.parts.values():
            centre, scale = actions.centre[where], actions.scale[where]
            # Embedded runtimes often lack float64, so it is used only where float32 would lose digits.
            single = held.dtype == np.float32 and (np.abs(centre) <= scale).all()
            working = torch.float32 if single else torch.float64
            centre_, scale_, low, high = (
                torch.tensor(array, dtype=working) for array in (centre, scale, held.low, held.high)
            )
            values = centre_ + scale_ * unit[:, where].to(working)
            values = values if held.dtype.kind == "f" else values.round()
            values = torch.minimum(torch.maximum(values, low), high)
            outputs.append(values.to(getattr(torch, held.dtype.name)).reshape(-1, *held.shape))
        return tuple(outputs) if carry is None else (*outputs, carry)


def _flat(part: Part, reading: Tensor) -> Tensor:
    if not part.categories:
        return reading.float().reshape(reading.shape[0], part.stop - part.start)
    indices = reading.long().reshape(reading.shape[0], len(part.categories))
    owners = np.repeat(np.arange(len(part.categories)), part.categories)
    starts = np.ravel(part.space.start).tolist()
    values = [
        start + offset for start, size in zip(starts, part.categories, strict=True) for offset in range(size)
    ]
    return (indices.index_select(1, torch.tensor(owners)) == torch.tensor(values)).float()


def port_names(codec: Codec) -> tuple[list[str], list[str]]:
    """The names of the graph's inputs and outputs. ONNX needs them distinct, so a repeat gains a "_"."""
    outputs = [dotted(("action", *path)) for path in codec.actions.parts]
    names: list[str] = []
    for name in [*outputs, *(part.name for part in codec.observations.visible)]:
        while name in names:
            name += "_"
        names.append(name)
    return names[len(outputs) :], names[: len(outputs)]


def carry_names(codec: Codec) -> tuple[str, str]:
    """The names of the carry's input and output, which give way to a sensor's."""
    carry, inputs = "carry", port_names(codec)[0]
    while carry in inputs or f"next_{carry}" in inputs:
        carry += "_"
    return carry, f"next_{carry}"


def to_onnx(actor: Actor, codec: Codec) -> bytes:
    import_extra("onnxscript", "export")
    passes = import_extra("onnx_ir.passes.common", "export")
    # Two rows, because the tracer takes a size of one to be fixed.
    example = tuple(
        torch.from_numpy(np.zeros((2, *part.space.shape), part.space.dtype))
        for part in codec.observations.visible
    )
    inputs, outputs = port_names(codec)
    if actor.memory:
        example += (torch.zeros(2, actor.memory.features),)
        carry, next_carry = carry_names(codec)
        inputs, outputs = [*inputs, carry], [*outputs, next_carry]
    program = _trace(WholePolicy(actor, codec).eval(), example)
    graph = program.model.graph
    for value, name in zip([*graph.inputs, *graph.outputs], [*inputs, *outputs], strict=True):
        value.name = name
        value.shape = type(value.shape)(["batch", *value.shape[1:]])
    passes.NameFixPass()(program.model)  # A sensor may share its name with a value inside the graph.
    passes.ClearMetadataAndDocStringPass()(program.model)  # They hold stack traces, with local paths.
    program.model.ir_version = IR_VERSION
    return program.model_proto.SerializeToString()


def _trace(module: nn.Module, example: Sequence[Tensor]) -> Any:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It warns that torchvision is absent.
    batched = tuple({0: torch.export.Dim.DYNAMIC} for _ in example)
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.onnx.export(
                module, tuple(example), dynamic_shapes=(batched,), opset_version=OPSET, verbose=False
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise UserError(
            f"model.policy: PyTorch cannot turn this policy into ONNX ({cause}). "
            "Its forward() must be tensor operations alone, with no branch on a tensor's value."
        ) from None

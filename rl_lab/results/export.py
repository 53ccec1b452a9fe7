"""Writes a policy for deployment, once onnxruntime has been seen to agree with it."""

import hashlib
import json
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rl_lab.core.errors import UserError, import_extra
from rl_lab.core.seeding import draw_seed, stream
from rl_lab.envs.codec import Codec
from rl_lab.envs.codec.spaces import pick, unstack
from rl_lab.envs.vector import VectorEnv
from rl_lab.models.actor import Actor
from rl_lab.models.controller import Carry, Driver
from rl_lab.models.distributions import Categorical, MultiCategorical
from rl_lab.models.policies import GreedyPolicy
from rl_lab.results.graph import carry_names, port_names, to_onnx
from rl_lab.results.manifest import describe, describe_carry
from rl_lab.results.outputs import OutputFolder

TOLERANCE = 1e-5
"""As a share of the action's range."""
CARRY_RANGE = 2
CHECKED_OBSERVATIONS = 500
MODEL, MANIFEST = FILES = "policy.onnx", "policy.json"


def export(
    actor: Actor, codec: Codec, env: VectorEnv, output: OutputFolder, origin: dict[str, Any]
) -> dict[str, Any]:
    """Write `policy.onnx` and `policy.json`, and return the latter. A failed check writes nothing."""
    model = to_onnx(actor, codec)
    observations, carries = real_inputs(actor, codec, env)
    error = largest_error(model, actor, codec, observations, carries)
    if not error <= TOLERANCE:
        raise UserError(
            f"The ONNX graph and the policy differ by {error:.2g} of the action range on real observations, "
            f"and {TOLERANCE:g} is allowed. Nothing was written. If model.policy is your own class, "
            "its forward() must depend on the observation alone."
        )
    manifest = describe(codec, env)
    if actor.memory:
        manifest["carry"] = describe_carry(codec, actor.memory.features)
    manifest |= {
        "origin": origin,
        "sha256": hashlib.sha256(model).hexdigest(),
        "check": {"observations": len(observations), "largest_error": error, "tolerance": TOLERANCE},
    }
    text = json.dumps(manifest, indent=1, ensure_ascii=False)
    with output.staged() as staging:
        (staging / MODEL).write_bytes(model)
        (staging / MANIFEST).write_text(text + "\n", encoding="utf-8")
    return manifest


def real_inputs(actor: Actor, codec: Codec, env: VectorEnv) -> tuple[list[Any], Carry]:
    """The raw observations that the policy meets while it drives the env, and its carry at each."""
    rng, drive, space = stream(0, "export"), Driver(actor), env.observation_space
    current: list[Any] = [None] * env.num_envs
    seen: list[Any] = []
    carries: list[Tensor] = []
    if actor.memory:
        drive.carry = torch.zeros(env.num_envs, actor.memory.features)
    done = np.ones(env.num_envs, bool)
    while len(seen) < CHECKED_OBSERVATIONS:
        if len(indices := np.flatnonzero(done)):
            fresh = env.reset(indices, [draw_seed(rng) for _ in indices])
            for row, index in enumerate(indices):
                current[index] = unstack(space, fresh, row)
        seen += current
        drive.forget(done)
        if drive.carry is not None:
            carries.append(drive.carry.clone())
        batch, _, terminated, truncated = env.step(codec.actions.decode(drive(_rows(codec, current))))
        current, done = [unstack(space, batch, row) for row in range(env.num_envs)], terminated | truncated
    return seen, torch.cat(carries) if carries else None


@torch.inference_mode()
def largest_error(
    model: bytes, actor: Actor, codec: Codec, observations: list[Any], carries: Carry = None
) -> float:
    """How far the graph is from the live policy, as a share of the action range, batched and alone."""
    runtime = import_extra("onnxruntime", "export")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    errors = []
    for chosen in (slice(None), slice(-1, None)):
        batch, carry = observations[chosen], None if carries is None else carries[chosen]
        feed = {
            name: np.array(
                [np.reshape(pick(o, part.path), part.space.shape) for o in batch], part.space.dtype
            )
            for name, part in zip(port_names(codec)[0], codec.observations.visible, strict=True)
        }
        if carry is not None:
            feed[carry_names(codec)[0]] = carry.numpy()
        outputs = [output.reshape(len(batch), -1).astype(float) for output in session.run(None, feed)]
        seen, next_carry = actor.encode(torch.from_numpy(_rows(codec, batch)), carry)
        if next_carry is not None:
            errors.append(np.abs(outputs.pop() - next_carry.numpy()).max() / CARRY_RANGE)
        compare = _choice_errors if codec.actions.categories else _value_errors
        errors.append(compare(np.concatenate(outputs, 1), actor.policy, codec, seen).max())
    return float(np.max(errors))


def _rows(codec: Codec, observations: list[Any]) -> np.ndarray:
    rows = np.empty((len(observations), codec.observations.policy_size), np.float32)
    for observation, row in zip(observations, rows, strict=True):
        codec.observations.encode(observation, row)
    return rows


def _value_errors(exported: np.ndarray, policy: nn.Module, codec: Codec, seen: Tensor) -> np.ndarray:
    """A coarse dtype can round two all but equal values apart. That counts as their distance before it."""
    actions = codec.actions
    unit = policy(seen).mode.numpy()
    exact = actions.centre + actions.scale * unit
    live = np.array(
        [
            np.concatenate([held.cast(row[at]).ravel() for at, held in actions.parts.values()])
            for row in exact
        ],
        float,
    )
    # An unbounded action has no range, so its own size stands in.
    span = np.maximum(2 * actions.scale * np.maximum(np.abs(unit), 1), np.finfo(np.float32).tiny)
    return np.minimum(np.abs(exported - live), np.abs((exported + live) / 2 - exact) * 2) / span


def _choice_errors(exported: np.ndarray, policy: nn.Module, codec: Codec, seen: Tensor) -> np.ndarray:
    """Rounding can break a near tie either way, so an error is how much worse the graph's choice scores."""
    distribution, choices = policy(seen), np.arange(max(codec.actions.categories))
    if isinstance(policy, GreedyPolicy):
        scores = policy.values(seen).numpy()
    elif isinstance(distribution, Categorical | MultiCategorical):
        scores = distribution.logits.numpy()
    else:
        scores = (distribution.mode.numpy()[..., None] == choices).astype(float)
    scores = scores.reshape(*exported.shape, len(choices))
    chosen = np.where((exported - codec.actions.centre)[..., None] == choices, scores, -np.inf).max(-1)
    size = np.abs(scores).max(-1, initial=0, where=choices < np.array(codec.actions.categories)[:, None])
    return (scores.max(-1) - chosen) / np.maximum(size, np.finfo(np.float32).tiny)

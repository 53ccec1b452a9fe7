"""Released spellings in configs and overrides, which users' own files and scripts go on using."""

import re
from pathlib import Path
from typing import Any

from rl_lab.runtime.upgrade.format_1_to_2 import robots

MOVED: dict[str, str] = robots.MOVED
"""The present name of each released class or module that has moved. The old one can still be imported."""

NESTED_LEARNER = re.compile(r"(^[+~]*|\$\{)algorithm\.learner(?=[.=])")
OFF_POLICY_AGENT = "rl_lab.agents.off_policy.OffPolicyAgent"
AGENT_KEYS = (
    *("gamma", "batch_size", "warmup_steps", "updates_per_step", "update_every", "n_step"),
    *("final_lr_fraction", "replay_capacity", "prioritized", "exploration"),
)
"""Of a key at both levels, format 1 took these from `algorithm.learner`, and the others from `algorithm`."""


def current_spelling(text: str) -> str:
    """Of an override, a dotted key or an interpolation."""
    return NESTED_LEARNER.sub(r"\1algorithm", text)


def with_flat_learner(config: dict[str, Any]) -> dict[str, Any]:
    """With `algorithm.learner.KEY` at `algorithm.KEY`, where every other algorithm has it."""
    algorithm = config.get("algorithm")
    if not isinstance(algorithm, dict) or not isinstance(algorithm.get("learner"), dict):
        return config
    outer = dict(algorithm)
    inner = {key: value for key, value in outer.pop("learner").items() if value != f"${{algorithm.{key}}}"}
    if (agent := inner.pop("agent", OFF_POLICY_AGENT)) != OFF_POLICY_AGENT:
        outer["learner"] = {"agent": agent}  # For the schema, which checks that it can be wrapped.
    used = {key: inner[key] for key in (*AGENT_KEYS, "_target_") if key in inner}
    return config | {"algorithm": inner | outer | used}


def with_current_targets(value: Any) -> Any:
    if isinstance(value, list):
        return [with_current_targets(item) for item in value]
    if not isinstance(value, dict):
        return value
    node = {key: with_current_targets(item) for key, item in value.items()}
    if isinstance(target := node.get("_target_"), str):
        module, dot, name = target.rpartition(".")
        node["_target_"] = MOVED.get(target) or MOVED.get(module, module) + dot + name
    return node


def with_found_urdf(config: dict[str, Any], run: Path, home: str) -> dict[str, Any]:
    """Format 1 kept only the URDF's path, which goes stale when the project's folder moves."""
    env = config.get("env")
    if isinstance(env, dict) and isinstance(env.get("urdf"), str):
        file = Path(env["urdf"])
        if home and file.is_relative_to(home) and not file.exists():
            for folder in (*run.resolve().parents, Path.cwd()):
                if (moved := folder / file.relative_to(home)).is_file():
                    return config | {"env": env | {"urdf": str(moved)}}
    return config

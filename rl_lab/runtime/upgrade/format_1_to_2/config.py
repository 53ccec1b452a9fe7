"""Format 1's configs, and the names in them that have changed."""

import re
from pathlib import Path

from rl_lab.runtime.upgrade.common import TARGET, Node, StoredRun, child, nodes_with_target
from rl_lab.runtime.upgrade.format_1_to_2 import robots

MOVED_MODULES = {"rl_lab.envs.bullet.env": "rl_lab.envs.robots"} | {
    f"rl_lab.envs.bullet.{name}": f"rl_lab.robots.{name}"
    for name in ("minitaur", "motors", "randomisers", "robot", "sensors", "state", "tasks", "terms")
}
_NESTED_LEARNER = re.compile(r"(^[+~]*|\$\{)algorithm\.learner(?=[.=])")
_OFF_POLICY_AGENT = "rl_lab.agents.off_policy.OffPolicyAgent"
_TAKEN_FROM_LEARNER = (
    *("gamma", "batch_size", "warmup_steps", "updates_per_step", "update_every", "n_step"),
    *("final_lr_fraction", "replay_capacity", "prioritized", "exploration", TARGET),
)
"""Of a key at both levels, format 1 took these from `algorithm.learner`, and the others from `algorithm`."""


def upgrade(config: Node, run: StoredRun) -> None:
    for node in nodes_with_target(config):
        node[TARGET] = current_spelling(node[TARGET])
    _flatten_learner(config)
    _find_urdf(child(config, "env"), run)
    robots.upgrade(config, run)


def current_spelling(text: str) -> str:
    """Of an override, a dotted key or a class's name."""
    for old, new in MOVED_MODULES.items():
        text = text.replace(f"{old}.", f"{new}.")
    return _NESTED_LEARNER.sub(r"\1algorithm", text)


def _flatten_learner(config: Node) -> None:
    """Move `algorithm.learner.KEY` to `algorithm.KEY`, where every other algorithm has it."""
    algorithm = child(config, "algorithm")
    if not child(algorithm, "learner"):
        return
    learner = algorithm.pop("learner")
    if (agent := learner.pop("agent", _OFF_POLICY_AGENT)) != _OFF_POLICY_AGENT:
        algorithm["learner"] = {"agent": agent}  # For the schema, which checks that it can be wrapped.
    taken = {key: learner[key] for key in _TAKEN_FROM_LEARNER if key in learner}
    config["algorithm"] = learner | algorithm | taken


def _find_urdf(env: Node, run: StoredRun) -> None:
    """Format 1 kept only the URDF's path, which goes stale when the project's folder moves."""
    home = str(run.origin.get("cwd", ""))
    if not home or not isinstance(env.get("urdf"), str):
        return
    file = Path(env["urdf"])
    if file.is_relative_to(home) and not file.exists():
        for folder in (*run.folder.resolve().parents, Path.cwd()):
            if (moved := folder / file.relative_to(home)).is_file():
                env["urdf"] = str(moved)
                return

"""`teacher=RUN`: the config of a run that imitates another. It is settled before the run has a folder."""

import functools
import logging
from typing import Any

from rl_lab.app.runs.assets.inputs import Asset
from rl_lab.app.runs.origin import Origin, by_key
from rl_lab.core.errors import UserError
from rl_lab.core.meaning import Meaning, compare, summarise
from rl_lab.core.settings import TARGET, flatten
from rl_lab.runtime.folder import read_config

log = logging.getLogger(__name__)

OTHER_MEANING = "its readings or actions would mean something else here"
SAME_OVERRIDES = "Train the student with the teacher's overrides, and change its env.sensors."
_ALGORITHM = {
    TARGET: "rl_lab.learners.distillation.Distillation",
    "agent": "rl_lab.agents.student.StudentAgent",
}
_CRITIC = {TARGET: "rl_lab.learners.distillation.no_critic"}
_TAKEN = ("lr", "final_lr_fraction", "batch_size", "rollout_steps", "epochs")
"""The keys of any algorithm that a student keeps."""
_WHICH_ENV = ("id", "wrappers")
"""Only these keys tell what the numbered channels of a Gymnasium env are."""


def as_student(config: dict[str, Any], origin: Origin, kept: Asset | None) -> dict[str, Any]:
    """With distillation for its algorithm, and the teacher's sensors as its privileged ones."""
    teacher, algorithm, model, env = (config.get(key) for key in ("teacher", "algorithm", "model", "env"))
    if not (isinstance(algorithm, dict) and isinstance(model, dict) and isinstance(env, dict)):
        return config  # The schema says what is wrong.
    if not kept:
        if algorithm.get("agent") == _ALGORITHM["agent"]:
            raise UserError("teacher=null: this is a student's config. Give it a teacher=RUN.")
        return config
    try:
        theirs = read_config(kept.folder)["env"]
        Origin.read(kept.path()).require_trust({"sensors": theirs.get("sensors")})
        _refuse_unused(config, origin)
        _require_same_env(env, theirs)
    except UserError as error:
        raise UserError(f"teacher={teacher}: {error}") from None

    _say(f"It imitates {teacher}, with no critic. Of its algorithm's keys it keeps {', '.join(_TAKEN)}.")
    sensors = {"privileged": theirs["sensors"]} if "robot" in env and "sensors" in theirs else {}
    unnamed = config.get("name") == f"{env.get('name')}-{origin.choices.get('algorithm')}"
    return config | {
        "name": f"{env['name']}-student" if unnamed else config.get("name"),
        "algorithm": _ALGORITHM | {key: algorithm[key] for key in _TAKEN if key in algorithm},
        "model": {key: node for key, node in model.items() if key != "dynamics"} | {"critic": _CRITIC},
        "env": env | sensors,
    }


def _refuse_unused(config: dict[str, Any], origin: Origin) -> None:
    if flatten(config).get("data.path"):
        raise UserError("a student learns from its own steps, and takes no log. Remove data.path.")
    for key, line in by_key(origin.overrides).items():
        key = key.rpartition("@")[2].replace("/", ".")
        unused = key.startswith(("algorithm.", "model.critic", "model.dynamics", "env.privileged"))
        if unused and key.removeprefix("algorithm.") not in _TAKEN:
            raise UserError(
                f"{line} would have no effect. A student has no critic and no dynamics model, and of the "
                f"algorithm's keys only {', '.join(_TAKEN)}. Remove it."
            )


def _require_same_env(ours: dict[str, Any], theirs: dict[str, Any]) -> None:
    here, there = (
        Meaning(task=flatten({key: env.get(key) for key in _WHICH_ENV if env.get(key)}, "env."))
        for env in (ours, theirs)
    )
    if differences := compare(there, here, ["task"]):
        raise UserError(f"{OTHER_MEANING}: {summarise(differences)}. {SAME_OVERRIDES}")


@functools.cache
def _say(message: str) -> None:
    log.info("%s", message)

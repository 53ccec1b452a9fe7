"""The policy that a student imitates, and the copy of it that the student keeps."""

import shutil
import tempfile
from pathlib import Path
from typing import cast

from rl_lab.agents.base import Agent
from rl_lab.agents.student import StudentAgent
from rl_lab.app.runs.load import load_policy
from rl_lab.app.runs.warm_start import require_same_actions
from rl_lab.core.channels import PRIVILEGED
from rl_lab.core.errors import UserError
from rl_lab.envs.codec import Codec
from rl_lab.robots.urdf.document import listed
from rl_lab.runtime.checkpoints import Checkpoints
from rl_lab.runtime.folder import CONFIG, KEPT_CODE, KEPT_TEACHER, ORIGIN


def give_teacher(agent: Agent, codec: Codec, run: Path) -> None:
    """Have `run`'s latest policy label the agent's observations, whose channels it finds by name."""
    try:
        teacher = load_policy(run)
        if teacher.driver.controller is not teacher.actor:
            raise UserError("that run plans its actions with algorithm=mpc. Choose one that has a policy.")
        require_same_actions(teacher.codec, codec)
        # Privileged channels come last, so they win over the student's own, which may be noisy or late.
        places = {name: index for index, name in enumerate(_names(codec))}
        needed = _names(teacher.codec)[: teacher.codec.observations.policy_size]
        if missing := [name for name in needed if name not in places]:
            raise UserError(
                f"it sees {listed(missing)}, which this env lacks. Use that run's robot and task."
            )
    except UserError as error:
        raise UserError(f"teacher={run}: {error}") from None
    columns = [places[name] for name in needed]
    cast(StudentAgent, agent).teacher = lambda rows: teacher.driver(rows[:, columns])


def _names(codec: Codec) -> list[str]:
    """The same whether the layout is flat or not, and whoever may see the channel."""
    return [c.removeprefix(f"{PRIVILEGED}.").removeprefix("observation.") for c in codec.spec().channels]


def kept_teacher(teacher: Path, student: Path) -> Path:
    """The student's copy, made on the first call: a run's folder with only its policy."""
    kept = student / KEPT_TEACHER
    if not kept.exists():
        try:
            state = Checkpoints(teacher).load("latest")
        except UserError as error:
            raise UserError(f"teacher={teacher}: {error}") from None
        kept.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as staging:
            (copy := Path(staging, kept.name)).mkdir()
            for name in (CONFIG, ORIGIN, KEPT_CODE):
                if (source := teacher / name).exists():
                    (shutil.copytree if source.is_dir() else shutil.copyfile)(source, copy / name)
            Checkpoints(copy).save_latest({key: state[key] for key in state if key != "training"})
            copy.rename(kept)
    return kept

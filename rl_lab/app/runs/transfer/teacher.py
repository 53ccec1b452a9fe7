"""The policy that a student imitates."""

import dataclasses
from pathlib import Path
from typing import cast

from rl_lab.agents.base import Agent
from rl_lab.agents.student import StudentAgent, Teacher
from rl_lab.app.runs.load import load_policy
from rl_lab.app.runs.transfer.actions import action_order
from rl_lab.app.runs.transfer.student import OTHER_MEANING, SAME_OVERRIDES
from rl_lab.core.channels import PRIVILEGED, Channel
from rl_lab.core.errors import UserError, listed
from rl_lab.core.meaning import Meaning, compare, summarise
from rl_lab.envs.codec import Codec


def give_teacher(agent: Agent, codec: Codec, run: Path, shown: object = None) -> None:
    """Have `run`'s latest policy label the agent's observations. Channels and actions are found by name."""
    try:
        teacher = load_policy(run)
        if teacher.driver.controller is not teacher.actor:
            raise UserError("that run plans its actions with algorithm=mpc. Choose one that has a policy.")
        order = action_order(teacher.codec, codec, SAME_OVERRIDES)
        offered, needed = _channels(codec), _channels(teacher.codec)[: teacher.codec.observations.policy_size]
        # Privileged channels come last, so they win over the student's own, which may be noisy or late.
        places = {channel.name: index for index, channel in enumerate(offered)}
        if missing := [channel.name for channel in needed if channel.name not in places]:
            raise UserError(
                f"it sees {listed(missing)}, which this env lacks. Use that run's robot and task."
            )
        if differences := compare(Meaning(needed), Meaning(offered), ["readings"]):
            raise UserError(f"{OTHER_MEANING}: {summarise(differences)}. {SAME_OVERRIDES}")
    except UserError as error:
        raise UserError(f"teacher={shown or run}: {error}") from None
    columns = [places[channel.name] for channel in needed]
    cast(StudentAgent, agent).teacher = Teacher(teacher.actor, columns, order)


def _channels(codec: Codec) -> tuple[Channel, ...]:
    """Named the same whether the layout is flat or not, and whoever may see them."""
    return tuple(
        dataclasses.replace(each, name=each.name.removeprefix(f"{PRIVILEGED}.").removeprefix("observation."))
        for each in codec.observations.channels
    )

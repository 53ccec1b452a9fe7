"""A robot env's left-right symmetry, as that of its flat rows."""

from rl_lab.core.errors import UserError
from rl_lab.core.mirror import Mirror, Symmetry
from rl_lab.envs.codec.spaces import pick
from rl_lab.envs.extras import Mirrored, find
from rl_lab.envs.flat import FlatEnv


def symmetry_of(env: FlatEnv) -> Symmetry:
    """Raises a UserError that gives the cause, if it has none."""
    robot, codec = find(env.vector, Mirrored), env.codec
    if robot is None:
        raise UserError("only a robot has a left and a right")
    if codec.observations.space != robot.observation_space or codec.actions.space != robot.action_space:
        raise UserError("one of env.wrappers changes the observation or the action")
    observations, action = robot.mirrors()
    parts = [pick(observations, part.path) for part in codec.observations.parts]
    return Symmetry(Mirror.joined(parts), action)

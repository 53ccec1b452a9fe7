"""An env's whole observation: the policy's sensors, and any privileged ones."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict

from rl_lab.core.channels import PRIVILEGED
from rl_lab.core.errors import UserError
from rl_lab.robots.model.settings import Nodes, build_parts
from rl_lab.robots.sensor import Sensor
from rl_lab.robots.sensors.suite import Layout, SensorSuite
from rl_lab.robots.sides import Sides
from rl_lab.robots.state import RobotInfo, RobotState


class Observer:
    """`suites` holds the policy's, and then the privileged one if there is one."""

    def __init__(
        self, sensors: Nodes, privileged: Nodes, info: RobotInfo, layout: Layout, period: float, num_envs: int
    ) -> None:
        self._layout = layout
        self.suites = [_suite(sensors, info, layout, period, "env.sensors", num_envs)]
        self.space = self.suites[0].space
        if any(privileged.values()):
            self.suites.append(_suite(privileged, info, layout, period, "env.privileged", num_envs))
            self.space = Dict(self._joined(*(suite.space for suite in self.suites)))
        self.channels = self._joined(*(suite.channels for suite in self.suites))
        self.sensors = [sensor for suite in self.suites for sensor in suite.sensors.values()]

    def reset(self, state: RobotState, seeds: Sequence[int], delay: np.ndarray) -> Any:
        """`delay` is each env's further latency, which privileged sensors are spared."""
        policy, *privileged = self.suites
        return self._joined(
            policy.reset(state, seeds, delay), *(each.reset(state, seeds) for each in privileged)
        )

    def observe(self, state: RobotState) -> Any:
        return self._joined(*(suite.observe(state) for suite in self.suites))

    def mirrors(self, sides: Sides) -> Any:
        return self._joined(*(suite.mirrors(sides) for suite in self.suites))

    def _joined(self, policy: Any, privileged: Any = None) -> Any:
        if privileged is None:
            return policy
        if self._layout == "flat":
            return {"observation": policy, PRIVILEGED: privileged}
        return {**policy, PRIVILEGED: privileged}


def _suite(
    nodes: Nodes, info: RobotInfo, layout: Layout, period: float, key: str, num_envs: int
) -> SensorSuite:
    """A sensor with no channels is left out."""
    built = build_parts(nodes, Sensor, key, info)
    empty = [name for name, s in built.items() if isinstance(s.space, Box) and not math.prod(s.space.shape)]
    if empty and len(empty) == len(built):
        raise UserError(f"{key}: {', '.join(empty)} can report nothing for this robot and task. Add others.")
    builders = {name: functools.partial(node, info) for name, node in nodes.items() if node}
    kept = [(name, sensor) for name, sensor in built.items() if name not in empty]
    return SensorSuite(kept, layout, period, key, num_envs, builders)

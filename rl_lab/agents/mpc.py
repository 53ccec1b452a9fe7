"""Model-predictive control: Dyna's agent, acting by a plan in its model."""

from typing import Any

import numpy as np
import torch

from rl_lab.agents.base import Parts
from rl_lab.agents.dyna import DynaAgent
from rl_lab.agents.exploration import Exploration
from rl_lab.core.errors import UserError
from rl_lab.core.settings import Natural
from rl_lab.core.specs import Transition
from rl_lab.models.critics import QCritic
from rl_lab.world.planner import Planner, PlanSettings


class MPCAgent(DynaAgent):
    """Fits a model, and plans each action in it.

    With `updates_per_step` above 0 a learner trains as in Dyna. Its policy then proposes some of the
    planner's sequences, and its critic values what lies beyond the horizon. `auto` is then 1.5 times
    Dyna's updates, or if more, 60,000 over `steps`, up to 60.

    curious_steps: After the warm-up, so many steps are planned to reach states on which the ensemble
        disagrees, whatever their reward.
    """

    saved = ("planner", "planning_noise", "plans")

    def __init__(
        self, parts: Parts, *, plan: PlanSettings | None = None, curious_steps: Natural = 0, **settings: Any
    ) -> None:
        super().__init__(parts, **settings)
        self.curious_steps = curious_steps
        self._refuse_what_cannot_plan()
        critic = next((module for module in self.learner.modules() if isinstance(module, QCritic)), None)
        if self.updates_per_step and critic is None:
            raise UserError("A planner's guide needs a Q critic. Use algorithm.updates_per_step=0.")
        guide = (parts.actor, critic) if self.updates_per_step and critic else None
        self.controller = self.planner = Planner(
            self.trainer.model, plan or PlanSettings(), parts.compiler, guide
        )
        self.planning_noise = parts.noise("planning")
        self.plans = np.zeros(
            (parts.num_envs, self.planner.settings.horizon * parts.spec.action_size), np.float32
        )

    def _refuse_what_cannot_plan(self) -> None:
        spec = self.parts.spec
        if spec.categories:
            raise UserError("algorithm=mpc needs continuous actions. For this env use algorithm=dqn or ppo.")
        if spec.policy_size < spec.observation_size:
            raise UserError(
                "algorithm=mpc cannot plan from privileged observations, which it would lack when deployed. "
                "Make them ordinary ones (move env.privileged to env.sensors), or use algorithm=dyna."
            )
        if self.curious_steps and len(self.trainer.model.elites) == 1:
            raise UserError(
                f"algorithm.curious_steps={self.curious_steps}: one network cannot disagree with itself. "
                "Set it to 0, or use model/dynamics=small_ensemble."
            )
        if self.real_ratio == 1:
            raise UserError("algorithm.real_ratio=1 fits no model, and a planner needs one. Lower it.")
        if type(self.exploration) is not Exploration:
            raise UserError(
                "algorithm/exploration: a planner explores by its own sampling. Leave it at policy."
            )
        if self.hindsight and not self.updates_per_step:
            raise UserError(
                "algorithm.hindsight.enabled=true relabels a learner's batches, and there are none. "
                "Unset it, or raise algorithm.updates_per_step."
            )

    def act(self, observation: np.ndarray) -> np.ndarray:
        if not self.fitted:
            return self.parts.spec.random_actions(len(observation), self.rng)
        self.planner.curious = self.step < self.warmup_steps + self.curious_steps
        action, plans = self.planner.act(
            self._tensor(observation), self._tensor(self.plans), self.planning_noise
        )
        self.planner.curious = False  # It is evaluated too.
        self.plans = torch.as_tensor(plans).cpu().numpy()
        return action.cpu().numpy()

    def observe(self, transition: Transition) -> None:
        super().observe(transition)
        self.plans[transition.terminated | transition.truncated] = 0

    def cut_episode(self, env_index: int) -> None:
        super().cut_episode(env_index)
        self.plans[env_index] = 0

    def _refit(self, max_updates: int | None = None) -> None:
        super()._refit(max_updates)
        self.planner.gamma.fill_(self.gamma)

    def warnings(self) -> list[str]:
        if not self.offline and self.parts.steps <= self.warmup_steps:
            return [
                f"steps={self.parts.steps} ends before the model is first fitted, which waits for "
                f"algorithm.warmup_steps={self.warmup_steps}. Raise steps, or lower that."
            ]
        return super().warnings()

"""`env.real=true`: what is checked before the device is opened, and what is built in its place."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.agents.base import Agent
from rl_lab.agents.dyna import DynaAgent
from rl_lab.agents.off_policy import OffPolicyAgent
from rl_lab.app.runs.build import assemble, build_agent
from rl_lab.app.runs.episodes import Player
from rl_lab.app.runs.eval_overrides import require_same_layout
from rl_lab.app.runs.load import TrainedPolicy, open_source
from rl_lab.app.runs.schema import Plan
from rl_lab.app.runs.transfer.init import warm_start
from rl_lab.core.compile.compiler import Compiler
from rl_lab.core.errors import NonFiniteError, UserError
from rl_lab.core.meaning import WHAT_ROWS_MEAN, compare, summarise
from rl_lab.core.seeding import GlobalStreams, draw_seed, stream
from rl_lab.core.specs import Spec, Transition
from rl_lab.envs import gym
from rl_lab.envs.adapters.stand_in import DeviceDescription, StandIn
from rl_lab.envs.build import EnvSettings, build_env
from rl_lab.envs.codec import Codec
from rl_lab.envs.codec.logs import LogCodec
from rl_lab.envs.flat import Episode, FlatEnv
from rl_lab.results.outputs import replacing
from rl_lab.runtime.checkpoints import Checkpoints
from rl_lab.runtime.device import acting
from rl_lab.runtime.device.process import DeviceProcess
from rl_lab.runtime.device.training import DeviceTraining
from rl_lab.runtime.execution import Execution
from rl_lab.runtime.folder import JOURNAL
from rl_lab.runtime.loop import Training
from rl_lab.world.trainer import FitSettings

REHEARSED_WARMUP, REHEARSED_UPDATES = 100, 4
ACTORS_REPLAY = 256
"""The agent that only acts keeps next to no steps."""


def check_unopened(checked: Plan, is_new: bool) -> None:
    """All that can be checked without the device's spaces."""
    if checked.make_env.func is gym.make:
        gym.load(checked.make_env.keywords["id"])
    if is_new and checked.run.init:
        # On that run's own spaces, so only the models are compared.
        codec = open_source(Path(checked.run.init))[2]
        with GlobalStreams().undisturbed():
            warm_start(_acting_agent(checked, codec.spec(), False, 0), codec, checked.run)


def require_same_rate(trained: Codec, offered: Codec, cause: str) -> None:
    """Between simulations, what only one side tells is no difference. A device has to tell."""
    if (period := trained.meaning.control_period) and not offered.meaning.control_period:
        raise UserError(
            f"{cause}: the policy acts every {period:g} s, and the device does not say how often it steps. "
            "Give its class the attribute dt, in seconds."
        )


def with_stand_in(checked: Plan, device: DeviceDescription) -> Plan:
    """A plan that can be built as often as any other."""
    if checked.run.init:
        require_same_rate(open_source(Path(checked.run.init))[2], device.codec, f"init={checked.run.init}")
    settings = EnvSettings(action=checked.env.action, max_episode_steps=device.episode_length)
    return dataclasses.replace(
        checked, env=settings, make_env=partial(StandIn, device.codec, device.deployment)
    )


def assemble_on(device: DeviceProcess, checked: Plan, execution: Execution) -> Training:
    """`checked` is from `with_stand_in`."""
    if checked.run.data.updates:
        return assemble(checked, execution)
    spec = checked.make_env.args[0].spec()
    make_actor = partial(_acting_agent, checked, spec, execution.compile)
    return assemble(checked, execution, partial(DeviceTraining, device=device, make_actor=make_actor))


def _acting_agent(checked: Plan, spec: Spec, compile: bool, step: int) -> Agent:
    """Its seed depends on `step`, or each resume would repeat the run's first noise."""
    run = dataclasses.replace(checked.run, seed=draw_seed(stream(checked.run.seed, f"acting from {step}")))
    make_agent = checked.make_agent
    if issubclass(checked.agent_class, OffPolicyAgent):
        make_agent = partial(make_agent, replay_capacity=ACTORS_REPLAY)
    acting_plan = dataclasses.replace(checked, run=run, make_agent=make_agent)
    return build_agent(acting_plan, spec, 1, Compiler(enabled=compile))


def rehearse(checked: Plan, execution: Execution) -> None:
    """Make each kind of update once, on noise and with another agent, before the device first moves.

    That fills the compiler's cache, and finds a learner that cannot run.
    """
    given = checked.make_agent.keywords
    hurried: dict[str, Any] = {"warmup_steps": REHEARSED_WARMUP, "update_every": 1}
    hurried["updates_per_step"] = 0 if given.get("updates_per_step") == 0 else 1
    if issubclass(checked.agent_class, DynaAgent):
        fit = dataclasses.replace(given.get("fit") or FitSettings(), max_updates=1)
        hurried |= {"adaptive": False, "fit": fit}
    steps, rng = REHEARSED_WARMUP + REHEARSED_UPDATES, np.random.default_rng(0)
    plan = dataclasses.replace(checked, make_agent=partial(checked.make_agent, **hurried))
    compiler = execution.compiler(strict=checked.run.compile is True)
    with contextlib.closing(build_env(plan.make_env, plan.env)) as env, contextlib.suppress(NonFiniteError):
        spec = env.codec.spec()
        agent = build_agent(plan, spec, 1, compiler, env)
        assert isinstance(agent, OffPolicyAgent)
        agent.value_range.warned = True  # Noise says nothing about a critic.
        env.start(rng)
        for _ in range(steps):
            agent.observe(env.step(spec.random_actions(1, rng)))
            agent.learn()


@contextlib.contextmanager
def env_or_stand_in(
    run: Path, which: str, policy: TrainedPolicy, config: dict[str, Any]
) -> Iterator[FlatEnv]:
    """For those who need no real episode. A stand-in's observations spread as those in training did."""
    player = Player(policy, config)
    if not player.env_settings.real:
        with player.env() as env:
            yield env
        return
    normalizer, deployment = policy.actor.normalizer, Checkpoints(run).load(which).get("deployment", {})
    stand_in = partial(StandIn, policy.codec, deployment, normalizer.mean.numpy(), normalizer.std.numpy())
    yield build_env(stand_in, EnvSettings(action=player.env_settings.action))


def play_on_device(player: Player, overrides: dict[str, Any], record: Path | None) -> list[Episode]:
    """However it ends, `record` gets the steps that were taken."""
    with tempfile.TemporaryDirectory(prefix="rl-lab-") as folder:
        device = DeviceProcess(player.make_env, player.env_settings, Path(folder, JOURNAL), lambda: False)
        description = None
        try:
            if description := device.describe():
                _require_same_meaning(player.policy.codec, description.codec, overrides)
                device.announce(description)
                device.send(partial(acting.evaluate, player.act(), player.episodes, player.seed))
                device.ended.wait()
        finally:
            device.close()
            if description and (steps := list(iter(device.journal.read, None))):
                device.report_latencies([step.latency for step in steps])
                if record:
                    _write_log(record, description.codec, [step.transition for step in steps])
    device.raise_error()
    if device.messages.empty():
        raise KeyboardInterrupt
    return device.messages.get()


def _require_same_meaning(trained: Codec, offered: Codec, overrides: dict[str, Any]) -> None:
    """A simulation may be tried at another rate or scale. A device may not."""
    if differences := compare(trained.meaning, offered.meaning, WHAT_ROWS_MEAN):
        raise UserError(
            "env.real=true: the device's readings or actions would mean something else than in training: "
            f"{summarise(differences)}. Give the device the same, or train on a simulation like it."
        )
    require_same_layout(trained, offered, overrides)
    require_same_rate(trained, offered, "env.real=true")


def _write_log(file: Path, codec: Codec, transitions: list[Transition]) -> None:
    steps = Transition(*map(np.concatenate, zip(*transitions, strict=True)))
    steps.truncated[-1] |= ~steps.terminated[-1]
    with replacing(file, "name another file with --record") as written:
        LogCodec(codec, ()).write(written, steps)
    print(f"Log: {file}, {len(transitions):,} steps")

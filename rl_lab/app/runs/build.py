"""From a checked plan to the objects that train."""

import contextlib
import logging
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import nn

from rl_lab.agents.base import Agent, Parts
from rl_lab.agents.cloning import CloningAgent
from rl_lab.app.runs.schema import ModelSettings, Plan
from rl_lab.core.compile.compiler import Compiler
from rl_lab.core.errors import UserError
from rl_lab.core.meaning import WHAT_ROWS_MEAN, compare, summarise
from rl_lab.core.seeding import GlobalStreams, Noise, draw_seed, stream
from rl_lab.core.specs import Spec
from rl_lab.core.system.machine import require_memory, usable_gpus
from rl_lab.data.normalizer import Normalizer
from rl_lab.envs.build import build_env, build_eval_env, episode_length, require_divisible
from rl_lab.envs.codec import Codec
from rl_lab.envs.codec.logs import LogCodec
from rl_lab.envs.flat import FlatEnv
from rl_lab.envs.goals import goals_of
from rl_lab.envs.symmetry import symmetry_of
from rl_lab.models.actor import Actor
from rl_lab.models.conv import ConvEncoder
from rl_lab.models.encoders import Encoder
from rl_lab.models.gru import GruEncoder
from rl_lab.runtime.execution import Execution, resolve
from rl_lab.runtime.loop import Cadence, Training

log = logging.getLogger(__name__)

NOT_REPRODUCIBLE = (
    "This env gave two different episodes for the same seed and actions, so it or a wrapper keeps state "
    "between episodes or ignores the seed. No checkpoint or export holds that state: evaluations will not be "
    "comparable, and a resume not exact. Draw from self.np_random, and set all state in reset(). To "
    "standardise observations, use model.normalize_observations=true."
)


def build_models(model: ModelSettings, spec: Spec) -> tuple[Actor, nn.Module | None]:
    """The actor and the critic."""
    encoder = (model.preprocessor or Encoder)(spec)
    pixels = None
    if isinstance(encoder, ConvEncoder):
        if model.dynamics:
            raise UserError(
                "model/preprocessor=conv: a learned model predicts observations, and cannot draw pictures. "
                "Choose an algorithm without one, such as the default."
            )
        pixels = torch.cat([torch.full((part.size,), bool(part.picture)) for part in spec.parts])
    normalizer = Normalizer(spec.observation_size, model.normalize_observations, pixels)
    actor = Actor(normalizer, model.policy(spec, encoder))
    if isinstance(encoder, GruEncoder) and actor.memory is not encoder:
        raise UserError(
            "model/preprocessor=gru: this model.policy would not use it. Keep the encoder as self.encoder, "
            "and pass observations through its for_policy(), as a subclass of Policy does."
        )
    return actor, model.critic(spec, encoder)


def build_agent(
    plan: Plan, spec: Spec, num_envs: int, compiler: Compiler, spare: FlatEnv | None = None
) -> Agent:
    """`spare` is an env that the agent does not train on, for its goals and the names of its channels."""
    run, device = plan.run, compiler.device
    GlobalStreams().seed(run.seed)
    actor, critic = build_models(run.model, spec)
    noise = Noise(draw_seed(stream(run.seed, "learner")), device)
    # Before the learner, whose optimisers and target networks take the parameters as they find them.
    nn.ModuleList([actor, critic or nn.Identity()]).to(device)
    learner = plan.make_learner(spec, actor.policy, critic, noise).to(device)
    dynamics = run.model.dynamics(spec).to(device) if run.model.dynamics else None
    goals = partial(goals_of, spare) if spare else None
    logged = None
    if spare and run.data.path:
        log_codec = LogCodec(spare.codec, spare.vector.reward_scalers)
        clones = issubclass(plan.agent_class, CloningAgent)
        logged = log_codec.read(run.data, stream(run.seed, "log"), device, learns_rewards=not clones)
    return plan.make_agent(
        Parts(
            spec,
            actor,
            learner,
            dynamics,
            compiler,
            run.seed,
            num_envs,
            run.steps,
            goals,
            logged,
            bool(run.init),
            episode_length(spare.vector, plan.env) if spare else Parts.episode_length,
            symmetry=partial(symmetry_of, spare) if spare else None,
        )
    )


class Workload(NamedTuple):
    """What a dry run finds out."""

    updates: float
    work: float
    """Trained parameters times the rows of a batch."""
    warnings: list[str]
    unsaved_state: str | None


def dry_run(plan: Plan, prepare: Callable[[Agent, Codec], object] | None = None) -> Workload:
    """Build an env and an agent and throw them away, which finds any pairing that cannot work."""
    with GlobalStreams().undisturbed(), contextlib.closing(build_eval_env(plan.make_env, plan.env)) as env:
        require_divisible(env.vector, plan.env)
        agent = build_agent(plan, env.codec.spec(), max(env.num_envs, plan.env.num_envs), Compiler(), env)
        if prepare:
            prepare(agent, env.codec)
        unsaved = env.vector.unsaved_state()
        warnings = agent.warnings() + ([] if env.is_reproducible() else [unsaved or NOT_REPRODUCIBLE])
    if not agent.pictures and (pictures := [part.name for part in agent.parts.spec.parts if part.picture]):
        warnings.append(
            f"The observation {pictures[0]} is a picture, and an MLP takes each pixel as a separate input. "
            "model/preprocessor=conv learns from pictures far better, in less memory."
        )
    trained = {name: each.numel() for name, each in agent.learner.named_parameters() if each.requires_grad}
    units = sum(size for name, size in trained.items() if name.endswith("bias"))
    # Each unit keeps its input and its output, in float32, for the backward pass.
    require_memory(8 * units * agent.batch_size, f"algorithm.batch_size={agent.batch_size}: an update")
    return Workload(agent.planned_updates(), sum(trained.values()) * agent.batch_size, warnings, unsaved)


def choose_execution(
    plan: Plan, workload: Workload, parallel_jobs: int = 1, resumed: bool = False
) -> Execution:
    """Settle each `auto`, and log the dry run's warnings. A resumed run may have lost its GPU."""
    for warning in workload.warnings:
        log.warning(warning)
    run = plan.run
    return resolve(
        "cpu" if resumed and run.device == "cuda" and not usable_gpus() else run.device,
        run.precision,
        run.compile,
        run.threads,
        updates=workload.updates,
        work=workload.work,
        parallel_jobs=parallel_jobs,
    )


def assemble(plan: Plan, execution: Execution, make_training: Callable[..., Training] = Training) -> Training:
    """A run at step 0. Call it, and train, inside `execution.applied()`."""
    run = plan.run
    GlobalStreams().seed(run.seed)
    with contextlib.ExitStack() as on_failure:
        env = on_failure.enter_context(contextlib.closing(build_env(plan.make_env, plan.env)))
        eval_env = build_eval_env(plan.make_env, plan.env, run.eval.episodes or 1)
        agent = build_agent(
            plan, env.codec.spec(), env.num_envs, execution.compiler(strict=run.compile is True), eval_env
        )
        env.follow_curriculum()
        env.start(stream(run.seed, "env"))
        on_failure.pop_all()
    if agent.chosen:
        log.info("For this env and budget it takes %s.", " and ".join(agent.chosen))
    if agent.log:
        log.log(logging.WARNING if agent.log.notes else logging.INFO, "The log holds %s", agent.log.summary())
    cadence = Cadence(
        steps=run.steps, log_every=run.log_every, evaluation=run.eval, checkpoint=run.checkpoint
    )
    return make_training(env, eval_env, agent, cadence)


def restore(training: Training, saved: dict[str, Any]) -> None:
    if "training" not in saved:
        raise UserError(
            "This checkpoint holds only a policy, as a W&B artifact does. Resume the run's own folder."
        )
    trained, offered = Codec.from_state(saved["codec"]).meaning, training.env.codec.meaning
    changed = ", ".join(sorted(difference.name for difference in compare(trained, offered, ["layout"])))
    if not changed:
        changed = summarise(compare(trained, offered, WHAT_ROWS_MEAN))
    if changed:
        raise UserError(
            f"The env has changed since the checkpoint was saved. It differs in: {changed}. "
            "Undo the change, or train in a new folder."
        )
    training.load_state_dict(saved.pop("training"))  # Not kept: it holds a copy of the replay.

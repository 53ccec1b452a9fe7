"""From a checked plan to the objects that train."""

import contextlib

from torch import nn

from rl_lab.agents.base import Agent, Parts
from rl_lab.app.runs.schema import ModelSettings, Plan
from rl_lab.core.compiler import Compiler
from rl_lab.core.seeding import GlobalStreams, Noise, draw_seed, stream
from rl_lab.core.specs import Spec
from rl_lab.data.normalizer import Normalizer
from rl_lab.envs.build import build_env, build_eval_env
from rl_lab.models.actor import Actor
from rl_lab.models.encoders import Encoder
from rl_lab.runtime.execution import Execution, resolve
from rl_lab.runtime.loop import Cadence, Training


def build_models(model: ModelSettings, spec: Spec) -> tuple[Actor, nn.Module | None]:
    """The actor and the critic."""
    encoder = (model.preprocessor or Encoder)(spec)
    normalizer = Normalizer(spec.observation_size, model.normalize_observations)
    return Actor(normalizer, model.policy(spec, encoder)), model.critic(spec, encoder)


def build_agent(plan: Plan, spec: Spec, num_envs: int, compiler: Compiler) -> Agent:
    run, device = plan.run, compiler.device
    GlobalStreams().seed(run.seed)
    actor, critic = build_models(run.model, spec)
    noise = Noise(draw_seed(stream(run.seed, "learner")), device)
    # Before the learner, whose optimisers and target networks take the parameters as they find them.
    nn.ModuleList([actor, critic or nn.Identity()]).to(device)
    learner = plan.make_learner(spec, actor.policy, critic, noise).to(device)
    dynamics = run.model.dynamics(spec).to(device) if run.model.dynamics else None
    return plan.make_agent(Parts(spec, actor, learner, dynamics, compiler, run.seed, num_envs, run.steps))


def rehearse(plan: Plan, parallel_jobs: int = 1) -> Execution:
    """Build an env and an agent, which finds any pairing that cannot work, and settle `auto`."""
    run = plan.run
    with GlobalStreams().undisturbed(), contextlib.closing(build_eval_env(plan.make_env, plan.env)) as env:
        agent = build_agent(plan, env.codec.spec(), max(env.num_envs, plan.env.num_envs), Compiler())
    trained = sum(parameter.numel() for parameter in agent.learner.parameters() if parameter.requires_grad)
    return resolve(
        run.device,
        run.precision,
        run.compile,
        run.threads,
        updates=agent.planned_updates(),
        work=trained * agent.batch_size,
        parallel_jobs=parallel_jobs,
    )


def assemble(plan: Plan, execution: Execution) -> Training:
    """A run at step 0. Call it, and train, inside `execution.applied()`."""
    run = plan.run
    GlobalStreams().seed(run.seed)
    env = build_env(plan.make_env, plan.env)
    eval_env = build_eval_env(plan.make_env, plan.env, run.eval.episodes)
    agent = build_agent(plan, env.codec.spec(), env.num_envs, execution.compiler())
    env.start(stream(run.seed, "env"))
    cadence = Cadence(
        steps=run.steps, log_every=run.log_every, evaluation=run.eval, checkpoint=run.checkpoint
    )
    return Training(env, eval_env, agent, cadence)

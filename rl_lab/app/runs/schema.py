"""A resolved config, checked against the schemas of all that it names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any, Literal, cast

from pydantic import Field

from rl_lab.agents.cloning import CloningAgent
from rl_lab.agents.off_policy import OffPolicyAgent
from rl_lab.core.errors import UserError, suggest
from rl_lab.core.schedules import with_shares_in_steps
from rl_lab.core.settings import TARGET, Count, Natural, check, configure, locate, schema
from rl_lab.data.logs.settings import DEFAULT_UPDATES, DataSettings
from rl_lab.envs.adapters.device import SafetySettings
from rl_lab.envs.build import ActionSettings, EnvSettings
from rl_lab.runtime.loggers import plan_logger
from rl_lab.runtime.loop import CheckpointSettings, EvalSettings

Factory = Callable[..., Any]


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """The networks.

    normalize_observations: Standardise observations with running statistics, saved with the policy.
    preprocessor: A network that the policy and the critic share; `model/preprocessor=mlp` adds one.
    """

    policy: Factory
    critic: Factory
    dynamics: Factory | None = None
    preprocessor: Factory | None = None
    normalize_observations: bool = False


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """The top-level keys.

    name: Labels the run in its folder's name and in W&B.
    seed: Every random stream derives from it.
    steps: Real transitions to train for, over all parallel envs. At 0, `data.path` is all there is.
    device: `auto` takes a usable GPU for large networks.
    threads: `auto` takes as many as the networks can use, within the job's share of the cores.
    compile: `auto` compiles when the run is long enough to repay it.
    precision: The type of matrix products. `auto` takes bfloat16 where it is native and faster.
    log_every: Steps between rows of metrics.
    init: A run whose latest networks, normaliser and model this one starts from.
    teacher: A run whose latest policy this one imitates, with its own sensors, in place of `algorithm`.
    """

    name: str
    seed: Natural
    steps: Natural
    device: Literal["auto", "cpu", "cuda"]
    threads: Literal["auto"] | Annotated[int, Field(ge=1, le=1024)]
    compile: Literal["auto"] | bool
    precision: Literal["auto", "float32", "bfloat16"]
    log_every: Count
    model: ModelSettings
    logger: Factory
    init: str | None = None
    teacher: str | None = None
    eval: EvalSettings = field(default_factory=EvalSettings)
    checkpoint: CheckpointSettings = field(default_factory=CheckpointSettings)
    data: DataSettings = field(default_factory=DataSettings)


@dataclass(frozen=True)
class Plan:
    """Everything that a config names, ready to be called."""

    run: RunSettings
    env: EnvSettings
    make_env: partial[Any]
    make_agent: partial[Any]
    make_learner: partial[Any]

    @property
    def agent_class(self) -> type:
        return cast(type, self.make_agent.func)


def plan(config: Mapping[str, Any]) -> Plan:
    """Raises UserError at the first key that is unknown or out of range. Builds nothing."""
    rest = {key: plan_logger(value) if key == "logger" else value for key, value in config.items()}
    env, algorithm = (_mapping(rest.pop(key, None), key) for key in ("env", "algorithm"))
    _refuse_unknown(config, [*schema(RunSettings)[0], "env", "algorithm"], "")
    run = _with_budget(RunSettings(**check(RunSettings, rest, "")))
    algorithm = with_shares_in_steps(algorithm, run.steps)
    checked = Plan(run, *plan_env(env, run.steps), *_plan_algorithm(algorithm))
    takes_log = issubclass(checked.agent_class, OffPolicyAgent | CloningAgent)
    if run.data.path is not None and not takes_log:
        raise UserError(
            f"data.path={run.data.path}: this algorithm learns only from its own latest steps. "
            "Use algorithm=bc, or an off-policy one, such as algorithm=dyna, sac or dqn."
        )
    if checked.env.real:
        _refuse_on_hardware(checked)
    return checked


def _refuse_on_hardware(checked: Plan) -> None:
    """What needs a copy of the env, or steps that nobody asked for, or a pause in acting."""
    run, agent = checked.run, checked.make_agent
    hindsight = agent.keywords.get("hindsight")
    if run.teacher:
        raise UserError(
            f"teacher={run.teacher}: a student needs a simulation. Train it without env.real=true."
        )
    if run.data.updates and run.eval.episodes:
        raise UserError(
            f"eval.episodes={run.eval.episodes}: with steps=0 the device is closed while the log is learnt "
            "from. Set eval.episodes=0, and afterwards run `rl-lab eval RUN`."
        )
    if not run.data.updates and not issubclass(checked.agent_class, OffPolicyAgent):
        raise UserError(
            "env.real=true: this algorithm cannot act while it learns. Use an off-policy one, such as "
            "algorithm=dyna, or with algorithm=bc set steps=0."
        )
    if run.eval.video_seconds:
        raise UserError(
            f"eval.video_seconds={run.eval.video_seconds:g}: filming needs a second env, and under "
            "env.real=true there is one device. Set it to 0."
        )
    if hindsight and hindsight.enabled:
        raise UserError(
            "algorithm.hindsight.enabled=true tries the env's goals on random steps, which a device under "
            "env.real=true must not be sent. Set it to false."
        )
    if checked.make_env.keywords.get("curriculum"):
        raise UserError(
            "env.curriculum: under env.real=true none is followed. Remove it with '~env.curriculum'."
        )


def _with_budget(run: RunSettings) -> RunSettings:
    """With `steps=0`, a run's steps are its updates. Only such a run has `data.updates`."""
    data = run.data
    if data.path is None:
        if not run.steps:
            raise UserError("steps=0: give at least 1, or a log to learn from, with data.path=FILE.")
        for key, value in (("data.share", data.share), ("data.updates", data.updates)):
            if value is not None:
                raise UserError(f"{key}={value}: there is no log. Add data.path=FILE, or remove this.")
    if run.steps:
        if data.updates:
            raise UserError(f"data.updates={data.updates}: this needs steps=0. Set that, or remove this.")
        return run
    if data.share is not None:
        raise UserError(f"data.share={data.share}: with steps=0 the log is all there is. Remove it.")
    updates = data.updates or DEFAULT_UPDATES
    return replace(run, steps=updates, data=replace(data, updates=updates))


def plan_model(node: Mapping[str, Any]) -> ModelSettings:
    return ModelSettings(**check(ModelSettings, node, "model"))


def plan_env(node: Mapping[str, Any], steps: int = 1) -> tuple[EnvSettings, partial[Any]]:
    """The keys that every env has go to the framework, and the others to the env's factory.

    A curriculum's ramps may last a share of `steps`. Only training follows them.
    """
    common, own = _split(with_shares_in_steps(dict(node), steps), schema(EnvSettings)[0])
    names, takes_any = schema(locate(own.get(TARGET), f"env.{TARGET}"))
    if not takes_any:
        _refuse_unknown(own, [TARGET, *names, *schema(EnvSettings)[0]], "env.")
    # These are common names for an argument. An env that takes one gets it, or it could never be set.
    for key in names.keys() & common.keys() & {"workers", "repeat"}:
        if common[key] != getattr(EnvSettings, key):  # Left unset, it has the env's own default.
            own[key] = common.pop(key)
    if "real" in names and "real" in common:  # The env and the framework must not disagree on this.
        own["real"] = common["real"]
    if (safety := common.pop("safety", None)) is not None:
        if "safety" in names and not _are_safety_settings(safety):
            own["safety"] = safety
        else:
            common["safety"] = safety
    if "action" in names:
        common["action"], own["action"] = _split(
            _mapping(common.get("action", {}), "env.action"), schema(ActionSettings)[0]
        )
        if common.get("repeat") not in (None, 1) and "repeat" in own["action"]:
            raise UserError(
                f"env.repeat={common['repeat']}: a robot holds each action for env.action.repeat="
                f"{own['action']['repeat']} physics steps. Change that instead."
            )
    factory = configure(own, "env")
    return EnvSettings(**check(EnvSettings, common, "env")), factory


def _are_safety_settings(node: Any) -> bool:
    return isinstance(node, Mapping) and node.keys() <= schema(SafetySettings)[0].keys()


def _plan_algorithm(node: dict[str, Any]) -> tuple[partial[Any], partial[Any]]:
    """`agent` names the agent and `_target_` the learner; each takes its own keys from the one flat node."""
    agent: Any = locate(node.pop("agent", None), "algorithm.agent")
    if "learner" in node:
        named = _mapping(node.pop("learner"), "algorithm.learner").get("agent")
        wrapped: Any = locate(named, "algorithm.learner.agent")
        if not issubclass(agent, wrapped):
            raise UserError(
                f"{agent.__name__} cannot wrap {wrapped.__name__}. "
                "Use algorithm/learner=auto_sac, sac, td3, ddpg or dqn."
            )
    learner = locate(node.pop(TARGET, None), f"algorithm.{TARGET}")
    agent_names, (learner_names, takes_any) = schema(agent)[0], schema(learner)
    if not takes_any:
        _refuse_unknown(node, [*agent_names, *learner_names], "algorithm.")
    for_agent, for_learner = _split(node, agent_names)
    for_learner |= _split(for_agent, learner_names)[0]
    return (
        partial(agent, **check(agent, for_agent, "algorithm")),
        partial(learner, **check(learner, for_learner, "algorithm")),
    )


def _split(node: Mapping[str, Any], names: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    return {k: v for k, v in node.items() if k in names}, {k: v for k, v in node.items() if k not in names}


def _refuse_unknown(node: Mapping[str, Any], names: list[str], prefix: str) -> None:
    for name in node:
        if name not in names:
            raise UserError(f"{prefix}{name}: unknown key. {suggest(name, names)}")


def _mapping(value: Any, key: str) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise UserError(
            f"{key}={value}: this is a group of keys. Set one of them, or pick an option of the group."
        )
    return dict(value)

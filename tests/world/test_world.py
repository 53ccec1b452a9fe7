import numpy as np
import pytest
import torch
import toys
from gymnasium import spaces

from rl_lab.agents.dyna import NO_TRUST
from rl_lab.core.compile.compiler import Compiler
from rl_lab.core.errors import UserError
from rl_lab.core.seeding import Noise
from rl_lab.core.specs import Transition
from rl_lab.data.replay import Replay
from rl_lab.envs.learned import LearnedEnv
from rl_lab.models.dynamics import Dynamics
from rl_lab.world.imagination import Imagination
from rl_lab.world.trainer import FITTED, HELD_OUT, FitSettings, ModelTrainer, draw_slots, held_out_stretches
from rl_lab.world.validation import latest_trajectory, validate


class Track(toys.Constant):
    """Each discrete action moves a cart by -0.1, 0 or 0.1, and is shown one-hot. It ends past 0.5."""

    observation_space = spaces.Dict(
        last=spaces.Discrete(3), wind=spaces.Box(-np.inf, np.inf, (1,)), x=spaces.Box(-0.4, 1, (1,))
    )

    def __init__(self):
        super().__init__(spaces.Discrete(3))

    def reset(self, *, seed=None, options=None):
        self.x, self.last = 0.0, 1
        return super().reset(seed=seed)

    def observe(self):
        return {"last": self.last, "wind": self.np_random.normal(0, 2, 1), "x": np.float32([self.x])}

    def step(self, action):
        self.x, self.last = max(self.x + 0.1 * (action - 1), -0.4), action
        return self.observe(), 100 * self.x, self.x > 0.55, False, {}


def gathered(env, steps):
    rng, spec = np.random.default_rng(0), env.codec.spec()
    replay = Replay(spec, steps, rng, num_envs=env.num_envs)
    while len(replay) < steps:
        replay.add(env.step(spec.random_actions(env.num_envs, rng)))
    return replay


def fitted(spec, replay, updates, optimizer="adam", **settings):
    torch.manual_seed(0)
    model = Dynamics(
        spec, **{"members": 3, "elites": 2, "probabilistic": True, "hidden": [32, 32]} | settings
    )
    fit = FitSettings(optimizer=optimizer, lr=0.01, max_updates=updates, patience=30)
    ModelTrainer(model, fit, Compiler(), np.random.default_rng(0)).fit(replay)
    return model


@pytest.fixture(scope="module", params=[("delta", "soap"), ("next", "adam")], ids="-".join)
def track(request):
    target, optimizer = request.param
    env = toys.batched(Track, max_episode_steps=100)
    replay = gathered(env, 5000)
    # Under 1% of the steps are endings, which take longer to learn than the motion.
    return env, replay, fitted(env.codec.spec(), replay, 1500, optimizer, target=target)


def test_the_model_learns_motion_reward_noise_and_endings(track):
    _, replay, model = track
    metrics = validate(model, replay, np.random.default_rng(0)).metrics
    assert metrics["baseline_1/x.0"] == pytest.approx(0.08, abs=0.01)
    assert metrics["error_1/x.0"] < 0.02
    assert metrics["error_5/x.0"] < 0.4 * metrics["baseline_5/x.0"]
    assert metrics["error_1/wind.0"] == pytest.approx(2, rel=0.1)
    assert metrics["reward_error"] < 3
    assert min(metrics["termination_precision"], metrics["termination_recall"]) > 0.8
    observation, action, _, _, ended = replay.steps(np.arange(len(replay)))
    assert (model.predict(observation, action).terminated != ended).sum() < 0.1 * ended.sum()


def test_imagined_observations_are_valid_and_as_noisy_as_real_ones(track):
    _, _, model = track
    at_the_wall = torch.tensor([[0, 1, 0, 0, -0.4]]).expand(2000, -1)
    next_observation = model.predict(at_the_wall, torch.zeros(2000, 1), Noise(0)).next_observation.detach()
    assert (next_observation[:, :3].sort().values == torch.tensor([0, 0, 1])).all()
    assert next_observation[:, 0].mean() > 0.95
    assert next_observation[:, 3].std().item() == pytest.approx(2, rel=0.2)
    assert next_observation[:, 4].min() >= np.float32(-0.4)


def test_a_shifted_start_moves_only_its_continuous_channels_and_keeps_to_the_bounds(track):
    _, _, model = track
    start = torch.tensor([[0.0, 1, 0, 3, 0.2]]).expand(2, -1)
    near, far = model.shifted(start, torch.tensor([[0.5], [-100]]).expand(-1, 5))
    assert near[:3].tolist() == far[:3].tolist() == [0, 1, 0]
    assert near[3] == pytest.approx(3 + 0.5 * 2, abs=0.05)  # The wind's deviation is 2.
    assert far[4] == pytest.approx(-0.4)


def test_the_model_steps_like_the_env_that_it_learnt(track):
    env, _, model = track
    learned = LearnedEnv(model, env.codec, np.float32([[0, 1, 0, 0, 0]]))
    learned.reset(seed=0)
    steps = [learned.step(2) for _ in range(6)]
    assert all(learned.observation_space.contains(step[0]) for step in steps)
    assert [step[0]["x"][0] for step in steps] == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5, 0.6], abs=0.05)
    assert [step[2] for step in steps[:4]] == [False] * 4


def test_the_shown_stretch_is_one_episode(track):
    _, replay, model = track
    x = np.array(latest_trajectory(model, replay)["truth"])[:, -1]
    assert len(x) == 50
    assert np.abs(np.diff(x)).max() < 0.11


@pytest.mark.parametrize("streams", [1, 3])
def test_held_out_rows_are_never_fitted_however_the_replay_grows(streams):
    rng, held_out, fitted_on = np.random.default_rng(0), set(), set()
    for steps in (30, 99, 102, 300):
        replay = gathered(toys.batched(toys.Constant, num_envs=streams), steps)
        held_out |= set(draw_slots(replay, HELD_OUT, 2000, rng)) | set(held_out_stretches(replay, 99).flat)
        fitted_on |= set(draw_slots(replay, FITTED, 9000, rng))
    assert not held_out & fitted_on
    assert held_out | fitted_on == set(range(300))


@pytest.mark.parametrize("steps", [72, 76, 700, 1000])
def test_a_held_out_stretch_is_five_steps_of_one_episode_also_once_the_replay_wraps(steps):
    env, rng = toys.batched(lambda: toys.Counting(ends_at=38), num_envs=2), np.random.default_rng(0)
    replay = Replay(env.codec.spec(), 470, rng, num_envs=2)
    for _ in range(steps // 2):
        replay.add(env.step(np.zeros((2, 1), np.float32)))
    slots = held_out_stretches(replay, 99)
    assert bool(slots.size) == (steps > 72)
    assert (replay.steps(slots)[0][..., 0].diff(dim=0) == 1).all()
    assert not set(slots.flat) & set(draw_slots(replay, FITTED, 9000, rng))


def test_each_member_gets_its_own_bootstrap_sample():
    env = toys.batched(toys.Counting)
    replay, batches = gathered(env, 110), []
    trainer = ModelTrainer(
        Dynamics(env.codec.spec(), members=2, hidden=[]), FitSettings(), Compiler(), np.random.default_rng(0)
    )
    trainer._step = lambda observation, *_: batches.append(observation)
    trainer.fit(replay)
    first, second = (set(rows.flatten().tolist()) for rows in torch.cat(batches, 1))
    assert first != second
    assert 55 < len(first) < 80  # Of 100 rows, 110 draws reach about 67.
    assert len(batches) == 150  # The error never fell, so the fit stopped early.


def test_a_wild_member_is_no_elite_and_is_never_sampled():
    env = toys.batched(toys.Static)
    replay = gathered(env, 300)
    model = Dynamics(env.codec.spec(), members=3, elites=2, hidden=[], target="next")
    model.output.bias.data[0] = 1e6
    ModelTrainer(model, FitSettings(max_updates=1), Compiler(), np.random.default_rng(0)).fit(replay)
    assert sorted(model.elites.tolist()) == [1, 2]
    assert model.predict(torch.zeros(500, 3), torch.zeros(500, 1), Noise(0)).next_observation.abs().max() < 1


class Trapdoor(toys.Constant):
    """Each step earns 1. One in five, which nothing foretells, is a fall that costs 10 more."""

    def step(self, action):
        falls = self.np_random.random() < 0.2
        return self.observe(), -9.0 if falls else 1.0, falls, False, {}


def test_only_an_imagined_fall_is_penalised_and_a_score_weighs_it_by_its_chance():
    env = toys.batched(Trapdoor)
    replay = gathered(env, 2000)
    model = fitted(env.codec.spec(), replay, 400, hidden=[4], outcome_hidden=[], ending_reward=True)
    observation, action, _, next_observation, _ = replay.steps(np.arange(500))
    imagined = model.predict(observation, action, Noise(0))
    assert imagined.terminated.float().mean().item() == pytest.approx(0.2, abs=0.07)
    assert (imagined.reward - torch.where(imagined.terminated, -9, 1)).abs().max() < 0.5
    assert model.score(observation, action, next_observation)[0].mean().item() == pytest.approx(-1, abs=0.5)


class Conveyor(toys.Constant):
    """It shows the last six actions."""

    observation_space = spaces.Box(-1, 1, (6,))
    belt = np.zeros(6, np.float32)

    def observe(self):
        return self.belt

    def step(self, action):
        self.belt = np.concatenate([action, self.belt[:-1]])
        return self.observe(), 0.0, False, False, {}


def test_a_shortcut_carries_a_linear_step_past_a_narrow_layer():
    env = toys.batched(Conveyor)
    replay = gathered(env, 500)
    model = fitted(env.codec.spec(), replay, 400, hidden=[1], outcome_hidden=[], shortcut=True)
    observation, action, _, next_observation, _ = replay.steps(np.arange(500))
    assert (model.predict(observation, action).next_observation - next_observation).abs().max() < 0.05


def test_a_constant_feature_that_later_moves_gives_bounded_predictions():
    env = toys.batched(toys.Constant)
    model = fitted(env.codec.spec(), gathered(env, 100), 50)
    prediction = model.predict(torch.tensor([[0.501]]), torch.zeros(1, 1), Noise(0))
    assert (prediction.next_observation.item(), prediction.reward.item()) == pytest.approx((0.501, 1))


def test_an_ending_rule_that_does_not_fit_shows_in_the_precision():
    env = toys.batched(lambda: toys.Counting(ends_at=4))
    replay = gathered(env, 4400)
    model = fitted(env.codec.spec(), replay, 1, termination=lambda observation, *_: observation[:, 0] > -1)
    metrics = validate(model, replay, np.random.default_rng(0)).metrics
    assert (metrics["termination_precision"], metrics["termination_recall"]) == pytest.approx(
        (0.25, 1), abs=0.04
    )


@pytest.mark.parametrize(("ends_at", "error"), [(4, 0), (99, 100 / 102)])
def test_a_model_that_misses_terminations_earns_no_trust_however_well_it_moves(ends_at, error):
    env = toys.batched(lambda: toys.Counting(ends_at=4))
    replay = gathered(env, 4400)
    model = fitted(env.codec.spec(), replay, 1, termination=lambda *step: step[2][:, 0].round() == ends_at)
    validation = validate(model, replay, np.random.default_rng(0))
    assert validation.metrics["error_1"] < 0.01
    assert validation.relative_error == pytest.approx(error, abs=0.01)


class Tripping(toys.Counting):
    """It is paid its age, but falls at one step in 25, which nothing foretells, and pays dearly."""

    def step(self, action):
        observation, *_ = super().step(action)
        fell = self.np_random.random() < 0.04
        return observation, -1000.0 if fell else float(self.age), fell, False, {}


@pytest.mark.parametrize("always_falls", [False, True])
def test_a_model_that_knows_the_odds_of_a_fall_is_trusted_though_it_foresees_none(always_falls):
    env = toys.batched(Tripping, max_episode_steps=20)
    replay = gathered(env, 4400)
    rules = {"reward": lambda *step: step[2][:, 0]}
    rules |= {"termination": lambda *step: step[2][:, 0] > 0} if always_falls else {}
    validation = validate(fitted(env.codec.spec(), replay, 400, **rules), replay, np.random.default_rng(0))
    assert validation.metrics["termination_error"] > 0.8
    assert validation.metrics["reward_error"] > 0.9 * validation.metrics["reward_baseline"]
    assert validation.relative_error > NO_TRUST if always_falls else validation.relative_error < 0.1


def imagined(max_disagreement=np.inf, **rules):
    env = toys.batched(toys.Counting)
    spec = env.codec.spec()
    model = fitted(spec, gathered(env, 100), 1, **rules)
    imagination = Imagination(model, toys.agent("sac", env).parts.actor, Noise(0), 0.0, Compiler())
    into = Replay(spec, 100, np.random.default_rng(0))
    imagination.roll_out(torch.tensor([[3.0]]), 5, max_disagreement, into)
    return Transition(*into.steps(np.arange(len(into))), None)


def test_a_rollout_chains_its_own_predictions_and_uses_the_users_reward():
    steps = imagined(reward=lambda observation, action, next_observation: 10 * next_observation[:, 0])
    assert steps.observation[:, 0].tolist() == [3, 4, 5, 6, 7]
    assert steps.reward.tolist() == [40, 50, 60, 70, 80]


def test_returns_are_summed_along_a_rollout_and_never_across_two():
    env = toys.batched(toys.Counting)
    spec = env.codec.spec()
    rules = {"reward": lambda *step: step[2][:, 0], "termination": lambda *step: step[2][:, 0] == 22}
    model = fitted(spec, gathered(env, 100), 1, **rules)
    imagination = Imagination(model, toys.agent("sac", env).parts.actor, Noise(0), 0.0, Compiler())
    into = Replay(spec, 100, np.random.default_rng(0), n_step=2)
    assert imagination.roll_out(torch.tensor([[0.0], [20.0], [40.0]]), 3, np.inf, into) == 8 / 3
    batch, _ = into.sample((500,), 0.5)
    columns = (batch.observation[:, 0], batch.reward, batch.discount)
    assert set(zip(*(column.tolist() for column in columns), strict=True)) == {
        *((0, 2, 0.25), (1, 3.5, 0.25), (2, 3, 0.5)),
        *((20, 32, 0), (21, 22, 0)),
        *((40, 62, 0.25), (41, 63.5, 0.25), (42, 43, 0.5)),
    }


def test_nothing_is_imagined_past_an_ending():
    assert imagined(
        termination=lambda observation, action, next_observation: next_observation[:, 0] >= 4
    ).terminated.tolist() == [1]


def test_a_rollout_stops_where_the_members_disagree():
    assert len(imagined(max_disagreement=0).reward) == 0


def test_batches_and_sequences_are_predicted_in_the_envs_own_terms(track):
    env, _, model = track
    learned = LearnedEnv(model, env.codec, env.observation)
    starts = {"last": [1, 1], "wind": np.zeros((2, 1)), "x": [[0.0], [0.3]]}
    actions = np.array([[2, 2], [0, 2], [0, 2], [1, 0]])
    ahead = learned.rollout(starts, actions)
    assert ahead.next_observation["x"][:, 0, 0] == pytest.approx([0.1, 0, -0.1, -0.1], abs=0.06)
    assert ahead.next_observation["last"].tolist() == actions.tolist()
    assert ahead.terminated.T.tolist() == [[False] * 4, [False, False, True, True]]
    step = learned.predict(starts, actions[0])
    assert step.reward.tolist() == ahead.reward[0].tolist() == pytest.approx([10, 40], abs=6)
    winds = [learned.predict(starts, actions[0], seed).next_observation["wind"][0, 0] for seed in (0, 0, 1)]
    assert winds[0] == winds[1] != winds[2]
    with pytest.raises(UserError, match=r"actions has the shape \(2,\). Give \(steps, batch\)"):
        learned.rollout(starts, actions[0])
    with pytest.raises(UserError, match=r"last has the shape \(2,\)"):
        learned.predict(starts, [0, 1, 2])

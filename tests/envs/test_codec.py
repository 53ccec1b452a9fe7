from collections import OrderedDict
from functools import partial

import numpy as np
import pytest
import torch
import toys
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from rl_lab.core.errors import NonFiniteError, UserError
from rl_lab.core.meaning import compare
from rl_lab.data.storage import Storage
from rl_lab.envs.codec import Codec
from rl_lab.envs.codec.actions import ActionCodec, constant_action
from rl_lab.envs.codec.observations import ObservationLayout
from rl_lab.envs.gym import make

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
shapes = st.lists(st.integers(1, 3), max_size=2).map(tuple)


@st.composite
def boxes(draw):
    dtype = np.dtype(draw(st.sampled_from(["float16", "float32", "float64", "int8", "int32", "uint8"])))
    low = draw(st.integers(0 if dtype.kind == "u" else -50, 50)) + (0.3 if dtype.kind == "f" else 0)
    shape = draw(shapes)
    return spaces.Box(
        np.full(shape, low, dtype), np.full(shape, low + draw(st.integers(1, 20)), dtype), shape, dtype
    )


def nested(leaves):
    def wrap(inner):
        named = st.dictionaries(st.sampled_from("zab"), inner, min_size=1).map(spaces.Dict)
        return named | st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple)

    return st.recursive(leaves, wrap, max_leaves=5)


discrete = st.one_of(
    st.builds(spaces.Discrete, st.integers(1, 4), start=st.integers(-3, 3)),
    st.builds(spaces.MultiBinary, st.integers(1, 3)),
    st.just(spaces.MultiDiscrete([[2, 3]], start=[[1, -1]])),
)


def encoded(layout, observation):
    row = np.empty(layout.size, np.float32)
    layout.encode(observation, row)
    return row


@quick
@given(nested(boxes()), st.floats(-3, 3))
def test_the_env_gets_an_action_that_its_space_contains(space, value):
    codec = ActionCodec(space)
    assert space.contains(codec.decode(np.full(len(codec.low), value, np.float32)))
    assert space.contains(constant_action(space, value))


@quick
@given(nested(boxes() | discrete))
def test_observations_flatten_as_gymnasiums_do_and_survive_saving(space):
    space.seed(0)
    observation = space.sample()
    codec = Codec(ObservationLayout(space), ActionCodec(toys.UNIT))
    row = encoded(codec.observations, observation)
    assert row == pytest.approx(spaces.flatten(space, observation).astype(np.float32))
    storage = Storage(1, [(part.dtype, part.size) for part in codec.spec().parts], torch.device("cpu"))
    storage.write(slice(1), row[None])
    assert storage.read(np.array(0)).tolist() == row.tolist()
    assert (encoded(Codec.from_state(codec.state_dict()).observations, observation) == row).all()
    assert (encoded(codec.observations, codec.observations.decode(row)) == row).all()


def test_the_layout_ignores_the_order_of_declaration_and_puts_privileged_readings_last():
    space = spaces.Dict(OrderedDict(z=toys.UNIT, privileged=toys.UNIT, a=spaces.Discrete(2, start=5)))
    layout = ObservationLayout(space)
    assert encoded(layout, {"z": [0.25], "privileged": [0.75], "a": 6}).tolist() == [0, 1, 0.25, 0.75]
    assert layout.policy_size == 3


def test_a_changed_layout_is_named():
    def codec(**parts):
        return Codec(ObservationLayout(spaces.Dict(parts)), ActionCodec(toys.UNIT))

    ours = codec(imu=toys.UNIT, feet=toys.UNIT, motors=toys.UNIT)
    theirs = codec(imu=spaces.Box(0, 1, (2,)), motors=toys.UNIT)
    assert {each.name for each in compare(ours.meaning, theirs.meaning, ["layout"])} == {"feet", "imu"}


@pytest.mark.parametrize(
    ("space", "dtype", "action", "expected"),
    [
        (spaces.Box(10, 12, (3,)), None, [-1, 0, 0.5], np.float32([10, 11, 11.5])),
        (spaces.Box(0, 1, (1,), np.float64), None, [0], np.float64([0.5])),
        (spaces.Box(-2.5, 2.5, (3,)), "int8", [-1, 0.3, 1], np.int8([-2, 1, 2])),
        (spaces.Box(-0.3, 0.3, (1,)), "float16", [1], np.float16([0.2998])),
        (spaces.Box(-np.inf, np.inf, (1,)), None, [42], np.float32([42])),
        (spaces.Box(-1e9, 1e9, (1,)), None, [42], np.float32([42])),
        (spaces.Box(np.float32([0, 0]), np.float32([4, np.inf])), None, [0.5, -3], np.float32([3, 0])),
        (spaces.Discrete(3, start=-1), None, [2], np.int64(1)),
    ],
)
def test_actions_are_scaled_and_cast(space, dtype, action, expected):
    decoded = ActionCodec(space, dtype).decode(np.float32(action))
    assert (decoded.dtype, decoded.tolist()) == (expected.dtype, expected.tolist())


def test_a_dtype_reaches_through_nested_dicts():
    space = spaces.Dict(arm=spaces.Dict(wrist=spaces.Box(1, 3, (2,))), leg=toys.UNIT)
    action = constant_action(space, dtype="float64")
    assert action["arm"]["wrist"].tolist() == [1, 1]
    assert action["leg"].tolist() == [0]
    assert action["arm"]["wrist"].dtype == action["leg"].dtype == np.float64


def test_bounds_make_an_unbounded_action_ordinary():
    codec = ActionCodec(spaces.Box(-np.inf, np.inf, (2,)), bounds=([0, -8], 4))
    assert codec.bounded
    assert codec.decode(np.float32([0, -1])).tolist() == [2, -8]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ObservationLayout(spaces.Dict(note=spaces.Text(5))), "note is an unsupported Text"),
        (lambda: ActionCodec(spaces.Tuple([toys.UNIT, spaces.Discrete(2)])), "1 is an unsupported Discrete"),
        (lambda: ActionCodec(spaces.MultiBinary(2), bounds=(0, 1)), "actions are discrete"),
        (lambda: ActionCodec(spaces.MultiDiscrete([2**22, 2])), "limit is 4,194,304"),
        (lambda: ActionCodec(spaces.Box(0.2, 0.4, (1,)), "int32"), "env.action.dtype=int32"),
        (lambda: ActionCodec(toys.UNIT, bounds=(2, 3)), "env.action.bounds"),
        (lambda: make(id="Pendulun-v1"), "Did you mean 'Pendulum-v1'"),
        (lambda: make(id="Ant-v2"), r"Ant-v2 cannot be made.*env\.id=Ant-v5"),
        (lambda: make(id="Pendulum-v1", kwargs={"gravity": 1}), "env.kwargs.gravity"),
    ],
)
def test_what_cannot_work_is_refused_by_name(build, message):
    with pytest.raises(UserError, match=message):
        build()


def test_every_copy_of_every_seed_has_its_own_stream():
    firsts = [
        tuple(row) for seed in (0, 1) for row in toys.batched(toys.Static, seed, num_envs=4).observation
    ]
    assert len(set(firsts)) == 8


@pytest.mark.parametrize(("limit", "length"), [(None, 200), (50, 50), (300, 300)])
def test_the_time_limit_can_shorten_or_lengthen_the_envs_own(limit, length):
    env = toys.batched(partial(make, id="Pendulum-v1"), max_episode_steps=limit)
    cut = [env.step(np.float32([[0]])).truncated[0] for _ in range(length)]
    assert cut == [False] * (length - 1) + [True]


def test_an_endless_env_gets_the_default_limit():
    env = toys.batched(toys.Constant)
    assert [step for step in range(1, 1001) if env.step(np.float32([[0]])).truncated[0]] == [1000]


def test_pybullets_first_episode_is_like_any_other():
    env = make(id="HopperBulletEnv-v0")

    def episode():
        env.reset(seed=3)
        return [env.step(np.float32([0.5, -0.5, 0.2]))[0].tolist() for _ in range(5)]

    assert episode() == episode()


def test_a_non_finite_reading_names_its_channel():
    class Faulty(toys.Static):
        def observe(self):
            return np.float32([0, np.nan if self.age == 2 else 0, 0])

    env = toys.batched(Faulty)
    env.step(np.float32([[0]]))
    with pytest.raises(NonFiniteError, match=r"observation\.1 is nan"):
        env.step(np.float32([[0]]))

import numpy as np
import pytest
import torch
import toys
from hypothesis import given, settings
from hypothesis import strategies as st

from rl_lab.core.errors import UserError
from rl_lab.core.specs import ObservationPart, Transition
from rl_lab.data.normalizer import Normalizer
from rl_lab.data.priorities import Prioritization, SumTree
from rl_lab.data.replay import Replay, first_observations
from rl_lab.data.rollouts import Rollout
from rl_lab.data.sources import Mixture


def replay(capacity, spec=None, **settings):
    return Replay(spec or toys.spec(), capacity, np.random.default_rng(0), **settings)


def step(time, endings):
    """Observations are (time, stream), and the reward is time + 1. An ending is "", "cut", "end" or both."""
    now = np.float32([[time, stream] for stream in range(len(endings))])
    terminated, truncated = (np.array([word in ending for ending in endings]) for word in ("end", "cut"))
    return Transition(now, now[:, :1], now[:, 0] + 1, now + np.float32([1, 0]), terminated, truncated)


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(st.data(), st.integers(1, 3), st.integers(1, 4), st.integers(1, 20))
def test_returns_match_a_walk_along_each_episode(data, streams, n_step, capacity):
    ending = st.sampled_from(["", "", "", "cut", "end", "end cut"])
    history = data.draw(
        st.lists(st.lists(ending, min_size=streams, max_size=streams), min_size=1, max_size=15)
    )
    buffer = replay(capacity, num_envs=streams, n_step=n_step)
    for time, endings in enumerate(history):
        buffer.add(step(time, endings))
    batch, _ = buffer.sample((40,), 0.5)
    for (start, stream), reward, next_observation, discount in zip(
        batch.observation.int().tolist(), batch.reward, batch.next_observation, batch.discount, strict=True
    ):
        assert start >= len(history) - -(-capacity // streams)
        last = start
        while last - start + 1 < n_step and last + 1 < len(history) and not history[last][stream]:
            last += 1
        assert reward == sum(0.5 ** (time - start) * (time + 1) for time in range(start, last + 1))
        assert next_observation.tolist() == [last + 1, stream]
        assert discount == (0 if "end" in history[last][stream] else 0.5 ** (last - start + 1))


def test_no_transition_spans_a_reset():
    lengths = iter([2, 3])
    env = toys.batched(lambda: toys.Counting(ends_at=next(lengths)), num_envs=2)
    buffer = replay(100, env.codec.spec(), num_envs=2, n_step=2)
    for _ in range(12):
        buffer.add(env.step(np.zeros((2, 1), np.float32)))
    batch, slots = buffer.sample((500,), 0.5)
    seen = set(
        zip(slots % 2, batch.observation[:, 0].tolist(), batch.next_observation[:, 0].tolist(), strict=True)
    )
    assert seen == {(0, 0, 2), (0, 1, 2), (1, 0, 2), (1, 1, 3), (1, 2, 3)}


def test_priorities_set_frequencies_and_weights_and_survive_saving():
    prioritization = Prioritization(enabled=True, alpha=0.5, beta=1.0, epsilon=1e-12)
    first, buffer = (replay(1000, prioritization=prioritization) for _ in range(2))
    for time in range(40):
        first.add(step(time, [""]))
    first.reprioritize(np.arange(40), torch.tensor([0.0] * 37 + [1, -4, 25]))
    buffer.load_state_dict(first.state_dict())
    buffer.add(step(40, [""]))  # A new transition gets the highest priority so far: 5.
    batch, slots = buffer.sample((1300,), 0.5)
    assert np.bincount(slots)[37:] == pytest.approx([100, 200, 500, 500], abs=1)
    assert dict(zip(slots.tolist(), batch.weight.tolist(), strict=True)) == pytest.approx(
        {37: 1, 38: 0.5, 39: 0.2, 40: 0.2}
    )


def test_the_tree_never_finds_an_empty_leaf():
    tree = SumTree(5000)
    tree.set(np.array([7, 300, 4100]), np.float32([1e-9, 1e9, 0.1]))
    assert tree.find(np.array([0, 0.5, np.nextafter(1, 0)])).tolist() == [7, 300, 4100]


@pytest.mark.parametrize(("size", "dtype", "raw"), [(3, "float32", 34), (1000, "uint8", 2010)])
def test_storage_is_within_a_fifth_of_the_raw_bytes(size, dtype, raw):
    """Raw is two observations, an action, a reward and two flags."""
    buffer = replay(10_000, toys.spec(size, dtype=dtype), prioritization=Prioritization(enabled=True))
    arrays = [
        *(b for storage in buffer.wide.values() for b in storage.blocks),
        buffer.reward,
        buffer.done,
        *buffer.tree.levels,
    ]
    assert sum(array.nbytes for array in arrays) <= 1.2 * raw * 10_000


def test_a_camera_stays_bytes_beside_floats_and_a_checkpoint_of_floats_still_loads():
    parts = (
        ObservationPart("camera", (4, 4), "uint8", ("policy",)),
        ObservationPart("imu", (2,), "float32", ()),
    )
    mixed, floats = (replay(8, toys.spec(18, **fields)) for fields in ({"parts": parts}, {}))
    rows = np.float32([[*range(240, 256), 0.1, -1e9]])
    for buffer in (mixed, floats):
        buffer.add(step(0, [""])._replace(observation=rows, next_observation=rows))
    assert sum(block.nbytes for block in mixed.state_dict()["observation"]) == 16 + 2 * 4
    for saved in (mixed.state_dict(), floats.state_dict()):
        loaded = replay(8, toys.spec(18, parts=parts))
        loaded.load_state_dict(saved)
        assert loaded.sample((1,), 1)[0].next_observation.tolist() == rows.tolist()
        assert first_observations(saved, 1).tolist() == rows.tolist()


def test_each_source_of_a_mixture_gives_its_rows_and_gets_their_priorities():
    sources = [replay(1, prioritization=Prioritization(enabled=True, alpha=1)) for _ in range(3)]
    for time, source in enumerate(sources):
        source.add(step(time, [""]))
    mixture = Mixture(list(zip(sources, [2, 0, 1], strict=True)), 4, 0.9)
    assert mixture.batches.reward.tolist() == [[1, 1, 3]] * 4
    mixture.reprioritize(3, torch.tensor([5.0, 5, 7]))
    assert [source.tree.leaves[0] for source in sources] == pytest.approx([5, 1, 7])


def test_a_buffer_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(UserError, match=r"replay_capacity=1099511627776.*25,600\.0 GiB"):
        replay(2**40)


def test_advantages_bootstrap_at_a_time_limit_and_stop_at_either_ending():
    rollout = Rollout(toys.spec(), 4, 1)
    for time, ending in enumerate(["", "cut", "", "end"]):
        rollout.add(step(time, [ending]), np.zeros((1, 1)))
    value = np.full((4, 1), 2.0)
    # The TD errors are 1+1-2, 2+1-2, 3+1-2 and 4-2; each carries a quarter of the next.
    assert rollout.advantages(value, value, 0.5, 0.5, 1).ravel().tolist() == [0.25, 1, 2.5, 2]


def test_the_normaliser_matches_the_statistics_of_all_rows():
    rows = torch.randn(100, 2, generator=torch.Generator().manual_seed(0)) * 3 + 1000
    normalizer = Normalizer(2)
    for part in rows.split([1, 60, 39]):
        normalizer.update(part)
    assert normalizer(rows) == pytest.approx((rows - rows.mean(0)) / rows.std(0, correction=0), abs=1e-3)


def test_a_channel_that_was_constant_is_not_blown_up():
    normalizer = Normalizer(1)
    normalizer.update(torch.zeros(50, 1))
    assert normalizer(torch.tensor([0.001])).item() == pytest.approx(0.001)

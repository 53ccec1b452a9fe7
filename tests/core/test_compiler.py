import copy
import ctypes
import itertools

import pytest
import torch
import toys
from gymnasium import spaces

from rl_lab.core import machine, products
from rl_lab.core.compiler import Compiler
from rl_lab.core.errors import UserError
from rl_lab.core.specs import Batch, RolloutBatch
from rl_lab.core.tracing import trace

needs_compiler = pytest.mark.skipif(not machine.has_cpp_compiler(), reason="no C++ compiler")


def learner_and_batches(name, seed=0, **settings):
    env = toys.batched(lambda: toys.Static(spaces.Discrete(2) if name == "dqn" else toys.UNIT))
    learner = toys.agent(name, env, seed=seed, learner=settings).learner
    batches = [toys.random_batch(observations=3) for _ in range(4)]
    if name == "ppo":
        return learner, [
            RolloutBatch(b.observation, b.action, -b.weight, b.reward, b.discount) for b in batches
        ]
    return learner, [batch._replace(action=batch.action.round()) for batch in batches]


def flat_update(learner, kind):
    return lambda *columns: {name: value.detach() for name, value in learner.update(kind(*columns)).items()}


def assert_same_updates(learner, twin, update, batches, **tolerance):
    for batch in batches:
        torch.testing.assert_close(update(*batch), flat_update(twin, type(batch))(*batch), **tolerance)
    torch.testing.assert_close(learner.state_dict(), twin.state_dict(), **tolerance)


@pytest.mark.parametrize("name", ["ddpg", "td3", "sac", "dqn", "ppo"])
def test_one_graph_holds_the_whole_update(name):
    learner, batches = learner_and_batches(name, **{"target_noise": 0.2, "l2": 0.1} if name == "td3" else {})
    twin = copy.deepcopy(learner)
    traced = trace(flat_update(learner, type(batches[0])), learner, batches[0])

    def replayed(*columns):
        draws = [source.draw(request) for source, request in traced.requests]
        return traced.results.unflatten(traced.graph(*traced.state, *columns, *draws))

    assert_same_updates(learner, twin, replayed, batches, rtol=0, atol=0)


def test_seeds_and_scalar_settings_leave_the_graph_as_it_is():
    def code(seed, **settings):
        learner, batches = learner_and_batches("sac", seed, **settings)
        return trace(flat_update(learner, Batch), learner, batches[0]).graph.code

    assert code(0) == code(1, actor_lr=0.5, critic_lr=0.7, tau=0.3, temperature=2, target_entropy=-9)


@needs_compiler
def test_compiled_and_eager_updates_agree_on_the_same_batches_and_noise():
    learner, batches = learner_and_batches("sac")
    twin = copy.deepcopy(learner)
    update = Compiler(enabled=True).wrap(flat_update(learner, Batch), learner)
    assert_same_updates(learner, twin, update, batches, rtol=1e-3, atol=1e-4)
    with pytest.raises(ValueError, match="compiled for shapes"):
        update(*toys.random_batch(rows=3, observations=3))


def test_bfloat16_changes_products_a_little_and_leaves_all_state_float32():
    learner, batches = learner_and_batches("sac")
    exact = flat_update(copy.deepcopy(learner), Batch)(*batches[0])["td_error"]
    rounded = Compiler(bfloat16=True).wrap(flat_update(learner, Batch), learner)(*batches[0])["td_error"]
    assert 0 < (rounded - exact).abs().max() < 0.02
    assert {tensor.dtype for tensor in (rounded, *learner.parameters(), *learner.buffers())} == {
        torch.float32
    }


@needs_compiler
def test_a_compiled_bfloat16_product_rounds_its_factors_and_its_result_but_not_its_sums():
    left, right = torch.zeros(8, 8), torch.ones(8, 8)
    left[0, :2] = torch.tensor([1 + 2**-9, -1])  # With 8 bits the first is 1.
    left[1, :2] = torch.tensor([256, 1])  # 257 needs 9 bits.
    left[2, :3] = torch.tensor([256, 1, 1])  # 258 needs 8.
    multiply = Compiler(enabled=True, bfloat16=True).wrap(lambda a, b: (a @ b).float())
    assert multiply(left, right)[:3, 0].tolist() == [0, 256, 258]


class Forgetful(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.calls, self.hidden, self.total = 0, torch.ones(2), torch.nn.Buffer(torch.zeros(2))

    def counts(self, x):
        self.calls += 1
        return x

    def rebinds(self, x):
        self.total = self.total + x
        return x

    def hides(self, x):
        return x * self.hidden


@pytest.mark.parametrize(
    ("method", "message"),
    [("counts", "Forgetful.calls"), ("rebinds", "Forgetful.total"), ("hides", "unregistered")],
)
def test_state_that_a_graph_would_freeze_is_refused(method, message):
    module = Forgetful()
    with pytest.raises(UserError, match=message):
        trace(getattr(module, method), module, [torch.ones(2)])


@needs_compiler
def test_the_product_kernel_is_exact_for_every_layout_and_ragged_edge(tmp_path):
    if not products.supported_dtypes():
        pytest.skip("the kernel needs AVX-512 and one thread")
    products.build(tmp_path / "products.so")
    kernel = ctypes.CDLL(str(tmp_path / "products.so")).aoti_torch_cpu_small_bmm
    unwrap, wrap = ctypes.pythonapi.PyCapsule_GetPointer, ctypes.pythonapi.PyCapsule_New
    unwrap.restype, wrap.restype = ctypes.c_void_p, ctypes.py_object
    generator = torch.Generator().manual_seed(0)

    def handle(tensor):
        capsule = torch._C._aoti.unsafe_alloc_void_ptr_from_tensor(tensor)
        return ctypes.c_void_p(unwrap(ctypes.py_object(capsule), None))

    def layouts(rows, columns, dtype):
        """Small whole numbers, whose sums are exact in either dtype."""
        big = torch.randint(-1, 2, (2, 2 * rows + 1, 2 * columns + 1), generator=generator).to(dtype)
        plain = big[:, :rows, :columns].contiguous()
        return (
            plain,
            plain.mT.contiguous().mT,
            big[:, 1::2, 1::2],
            big[:1, 1 : rows + 1, :columns].expand(2, -1, -1),
        )

    for dtype, (rows, depth, columns) in itertools.product(
        products.supported_dtypes(), [(8, 1, 1), (9, 7, 17), (40, 32, 33), (67, 129, 64), (32, 64, 16)]
    ):
        for left, right in itertools.product(layouts(rows, depth, dtype), layouts(depth, columns, dtype)):
            result = ctypes.c_void_p()
            assert kernel(handle(left), handle(right), ctypes.byref(result)) == 0
            product = torch._C._aoti.alloc_tensor_by_stealing_from_void_ptr(wrap(result, None, None))
            assert torch.equal(product.double(), left.double() @ right.double())

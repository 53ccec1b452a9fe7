import copy
import ctypes
import importlib
import itertools
import logging
import re
import shutil
import sys
import threading

import pytest
import torch
import toys
from filelock import FileLock
from lab_kit import ROOT

from rl_lab.core.compile import compiler, native, products
from rl_lab.core.compile.compiler import Compiler
from rl_lab.core.compile.tracing import trace
from rl_lab.core.errors import UserError
from rl_lab.core.seeding import Noise
from rl_lab.core.specs import Batch
from rl_lab.core.system import machine

needs_compiler = pytest.mark.skipif(not machine.has_cpp_compiler(), reason="no C++ compiler")


def learner_and_batches(name, seed=0, **settings):
    learner = toys.agent(name, toys.batched(toys.Static), seed=seed, learner=settings).learner
    return learner, [toys.random_batch(observations=3) for _ in range(4)]


def flat_update(learner, kind):
    return lambda *columns: {name: value.detach() for name, value in learner.update(kind(*columns)).items()}


def test_seeds_and_scalar_settings_leave_the_graph_as_it_is():
    def code(seed, **settings):
        learner, batches = learner_and_batches("sac", seed, **settings)
        return trace(flat_update(learner, Batch), learner, batches[0]).graph.code

    assert code(0) == code(1, actor_lr=0.5, critic_lr=0.7, tau=0.3, temperature=2, target_entropy=-9)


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
    rounding = Compiler(enabled=True, bfloat16=True)
    assert rounding.wrap(lambda a, b: (a @ b).float())(left, right)[:3, 0].tolist() == [0, 256, 258]
    assert rounding.enabled


class Forgetful(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.calls, self.history, self.hidden = 0, [], torch.zeros(())
        self.total, self.weight = torch.nn.Buffer(torch.zeros(())), torch.nn.Parameter(torch.zeros(()))
        self.optimizer = torch.optim.SGD([self.weight], lr=1, momentum=1)
        self.lock = threading.Lock()  # It cannot be copied.

    def counts(self, x):
        self.calls += 1
        return x * self.calls

    def appends(self, x):
        self.history.append(0.5)
        return x * len(self.history)

    def rebinds(self, x):
        self.total = self.total + x
        return self.total

    def hides(self, x):
        return self.hidden.add_(x).clone()

    def switches(self, x):
        self.train(not self.training)
        return x * (2 if self.training else 1)

    def branches(self, x):
        return self.total.add_(x).clone() if x.item() > 0 else x

    def optimises(self, x):
        (-x * self.weight).backward()  # The gradients add up to 1, 2, 3, and their momentum to 1, 3, 6.
        self.optimizer.step()
        return self.weight.detach().clone()


@pytest.mark.parametrize(
    ("method", "cause", "results"),
    [
        ("counts", "Forgetful.calls", [1, 2, 3]),
        ("appends", "Forgetful.history", [1, 2, 3]),
        ("rebinds", "Forgetful.total", [1, 2, 3]),
        ("hides", "unregistered", [1, 2, 3]),
        ("switches", "Forgetful.training", [1, 2, 1]),
        ("branches", "data-dependent", [1, 2, 3]),
        ("optimises", "unregistered", [1, 4, 10]),
    ],
)
def test_what_cannot_be_a_graph_runs_eagerly_as_if_never_tried(method, cause, results, caplog):
    module, run = Forgetful(), Compiler(enabled=True)
    function = run.wrap(getattr(module, method), module)
    assert [function(torch.ones(())).item() for _ in range(3)] == results
    (said,) = (record.message for record in caplog.records if record.name == compiler.__name__)
    assert "goes on eagerly" in said and cause in said and not run.enabled


def test_it_is_refused_where_compiling_was_asked_for():
    module = Forgetful()
    with pytest.raises(UserError, match=r"Forgetful.calls.*compile=auto"):
        Compiler(enabled=True, strict=True).wrap(module.counts, module)(torch.ones(()))


def test_one_failure_makes_the_whole_run_eager_as_its_resume_would_be(monkeypatch):
    module, run = Forgetful(), Compiler(enabled=True)
    monkeypatch.setattr(native, "_shared_library", lambda *_: lambda inputs: [torch.tensor(-7)])
    double = run.wrap(lambda x: 2 * x)
    assert double(torch.ones(())) == -7
    run.wrap(module.counts, module)(torch.ones(()))
    assert double(torch.ones(())) == 2


@pytest.mark.parametrize(("amd", "dtypes"), [(True, [torch.float32, torch.bfloat16]), (False, [])])
def test_the_product_kernel_is_for_amd_processors_alone(amd, dtypes, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"sse4a": amd, "avx512_bf16": True})
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    assert products.supported_dtypes() == dtypes


@needs_compiler
def test_the_product_kernel_is_exact_for_every_layout_and_ragged_edge(tmp_path):
    if not products.supported_dtypes():
        pytest.skip("the kernel needs an AMD processor with AVX-512, and one thread")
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


class Walk(torch.nn.Module):
    """A random walk, so that a call too many or a draw too many shows."""

    def __init__(self):
        super().__init__()
        self.position, self.noise = torch.nn.Buffer(torch.zeros(2), persistent=False), Noise(0)

    def step(self, drift):
        return self.position.add_(drift + self.noise.normal((2,))).clone()


def walk_twice(caplog):
    """What was said while two functions of one run gave the eager results, and whether they are compiled."""
    caplog.clear()
    run = Compiler(enabled=True)
    with caplog.at_level(logging.INFO, "rl_lab"):
        for walk, twin in ((Walk(), Walk()), (Walk(), Walk())):
            step = run.wrap(walk.step, walk)
            for drift in torch.arange(6.0).view(3, 2):
                torch.testing.assert_close(step(drift), twin.step(drift))
    return [record.message for record in caplog.records if record.name == compiler.__name__], run.enabled


def the_line_of_a_failure(caplog):
    said, compiled = walk_twice(caplog)
    (line,) = (line for line in said if not line.startswith("Compiling, "))
    assert "goes on eagerly" in line and "\n" not in line and not compiled
    return line


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RL_LAB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def no_compiler():
    from torch._inductor import config

    with config.patch({"cpp.cxx": ("no-such-compiler",)}):
        yield


@pytest.fixture(scope="module")
def package():
    """The walk as native code, from the cache of ordinary runs."""
    walk, loaded, load = Walk(), [], torch._C._aoti.AOTIModelPackageLoader
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch._C._aoti, "AOTIModelPackageLoader", lambda *a: loaded.append(a[0]) or load(*a))
        step = Compiler(enabled=True).wrap(walk.step, walk)
        step(torch.ones(2))
    with pytest.raises(ValueError, match="compiled for shapes"):
        step(torch.ones(3))
    return loaded[0]


@needs_compiler
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"",
        lambda data: data[:9999] + b"!" * 99 + data[10098:],
    ],
    ids=["truncated", "empty", "overwritten"],
)
def test_a_damaged_file_in_the_cache_is_built_again(package, cache, damage, caplog, monkeypatch):
    monkeypatch.setattr(native, "_build", lambda _, file: shutil.copy(package, file))
    (said,), compiled = walk_twice(caplog)
    assert said.startswith("Compiling, ") and compiled
    assert walk_twice(caplog) == ([], True)
    (file,) = cache.glob("*.pt2")
    file.write_bytes(damage(file.read_bytes()))
    assert walk_twice(caplog) == ([said], True)


@needs_compiler
def test_while_another_job_builds_one_graph_the_next_is_built(package, cache, caplog, monkeypatch):
    monkeypatch.setattr(native, "_build", lambda _, file: shutil.copy(package, file))
    walk_twice(caplog)
    (first_file,) = cache.glob("*.pt2")
    first_file.unlink()
    other_job, built = FileLock(first_file.with_suffix(".lock"), thread_local=False), []

    def build(_, file):
        built.append(file.name.startswith(first_file.stem))
        shutil.copy(package, file)
        other_job.release()

    monkeypatch.setattr(native, "_build", build)
    run, walk, twin = Compiler(enabled=True), Walk(), Walk()
    first, second = run.wrap(walk.step, walk), run.wrap(lambda drift: walk.step(drift * 1), walk)
    run.alternate(first, second)
    other_job.acquire()
    (patience := threading.Timer(60, other_job.release)).start()
    for step in (first, second):
        torch.testing.assert_close(step(torch.ones(2)), twin.step(torch.ones(2)))
    patience.cancel()
    assert built == [False, True] and run.enabled


@needs_compiler
def test_a_compiler_that_a_signal_ended_is_started_again(package, cache, caplog, monkeypatch):
    outcomes = iter([None, package])
    monkeypatch.setattr(native, "_build", lambda _, file: shutil.copy(next(outcomes), file))
    assert walk_twice(caplog)[1]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("cache", "Set RL_LAB_CACHE"),
        ("compiler", "InvalidCxxCompiler"),
        ("package", "RuntimeError"),
        ("call", "IndexError"),
    ],
)
def test_any_failure_to_compile_costs_one_line_and_changes_no_result(
    fault, cause, cache, caplog, monkeypatch, request
):
    if fault == "compiler":
        request.getfixturevalue("no_compiler")
    else:
        monkeypatch.setattr(native, "_build", lambda _, file: file.write_text("no zip"))
    if fault == "cache":
        cache.write_text("A file is in the way.")
    elif fault == "call":  # As on a GPU, which compiles at the first call.
        monkeypatch.setattr(native, "_shared_library", lambda *_: lambda inputs: [inputs[0].add_(1)][1])
    assert cause in the_line_of_a_failure(caplog)


@pytest.mark.parametrize(
    "name",
    [
        "torch.fx.experimental.proxy_tensor.make_fx",
        "torch.utils._pytree.tree_structure",
        "torch.utils._pytree.tree_leaves",
        "torch._inductor.aot_compile",
        "torch._inductor.list_options",
        "torch._inductor.package.package_aoti",
        "torch._C._aoti",
    ],
)
def test_a_private_name_that_pytorch_has_dropped_costs_only_speed(name, cache, caplog, monkeypatch):
    owner, _, attribute = name.rpartition(".")
    monkeypatch.delattr(importlib.import_module(owner), attribute)
    for module in ("native", "tracing"):  # Imported anew, as in a new process.
        monkeypatch.delitem(sys.modules, f"rl_lab.core.compile.{module}")
        monkeypatch.delattr(f"rl_lab.core.compile.{module}")
    if name == "torch._C._aoti":
        monkeypatch.setattr("rl_lab.core.compile.native._build", lambda _, file: file.touch())
    assert attribute in the_line_of_a_failure(caplog)


def test_private_names_are_used_only_by_the_modules_whose_failure_is_survived():
    private = re.compile(r"\btorch(\.\w+)*\.(_[A-Za-z]|experimental)|from torch\S* import _")
    users = {file.name for file in ROOT.glob("rl_lab/**/*.py") if private.search(file.read_text("utf-8"))}
    assert users == {"native.py", "tracing.py"}

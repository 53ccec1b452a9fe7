"""Sends a graph's small matrix products to the kernel in products.cpp.

At the sizes of a policy or a critic, oneDNN spends as long setting a bfloat16 product up as computing it,
and MKL runs float32 at half speed on AMD processors. The kernel has no set-up. It is for AMD's Zen 4 and
later: on Intel's processors, or with only AVX2, MKL is as fast. Large products and threads stay with it too.
"""

import ctypes
import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, fx

from rl_lab.core.system.machine import cpp_compiler, has_native_bfloat16

SOURCE = Path(__file__).with_suffix(".cpp")
MAX_SIDE = 1024
"""Beyond this a factor outgrows the caches, and the libraries' blocking wins."""

aten = torch.ops.aten
_library = torch.library.Library("rl_lab", "DEF")
_library.define("small_bmm(Tensor left, Tensor right) -> Tensor", tags=(torch.Tag.flexible_layout,))
_library.impl("small_bmm", torch.bmm, "CompositeExplicitAutograd")
_small_bmm = torch.ops.rl_lab.small_bmm.default
# Without native bfloat16, the libraries' products in it are up to 100 times slower than the same sums made
# in float32. It is an operator of its own because the compiler would fuse the rounding away.
_library.define("widened_bmm(Tensor left, Tensor right) -> Tensor")
_library.impl(
    "widened_bmm",
    lambda left, right: torch.bmm(left.float(), right.float()).bfloat16(),
    "CompositeExplicitAutograd",
)
_widened_bmm = torch.ops.rl_lab.widened_bmm.default

INDUCTOR_OPTIONS: dict[str, Any] = {
    "aot_inductor.custom_ops_to_c_shims": {
        _small_bmm: [
            "AOTITorchError aoti_torch_cpu_small_bmm(AtenTensorHandle, AtenTensorHandle, AtenTensorHandle*)"
        ]
    }
}


def supported_dtypes() -> list[torch.dtype]:
    """Those for which the kernel makes a training step faster here."""
    features = torch.cpu.get_capabilities()
    is_amd = features.get("sse4a")  # No other maker has it.
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512" and features.get("avx512_bf16")
    return [torch.float32, torch.bfloat16] if is_amd and has_avx512 and torch.get_num_threads() == 1 else []


def reroute(graph: fx.GraphModule) -> bool:
    """Replace the products that the libraries do slowly, and say whether the graph now needs the kernel."""
    if not has_native_bfloat16(torch.device("cpu")):
        _replace(graph, _widened_bmm, lambda left, _: left.dtype == torch.bfloat16)
    return _replace(graph, _small_bmm, _suits_kernel)


def _replace(graph: fx.GraphModule, bmm: Callable[..., Any], suits: Callable[[Tensor, Tensor], bool]) -> bool:
    nodes = [
        node
        for target in (aten.mm.default, aten.bmm.default, aten.addmm.default)
        for node in graph.graph.find_nodes(op="call_function", target=target)
        if not node.kwargs and suits(*(factor.meta["val"] for factor in node.args[-2:]))
    ]
    for node in nodes:
        with graph.graph.inserting_before(node):
            tracer = fx.proxy.GraphAppendingTracer(graph.graph)
            *bias, left, right = (fx.Proxy(argument, tracer) for argument in node.args)
            if node.target is aten.bmm.default:
                product = bmm(left, right)
            else:
                product = bmm(left.unsqueeze(0), right.unsqueeze(0)).squeeze(0)
            node.replace_all_uses_with((product + bias[0] if bias else product).node)
        graph.graph.erase_node(node)
    graph.recompile()
    return bool(nodes)


def _suits_kernel(left: Tensor, right: Tensor) -> bool:
    """A few rows, as in acting, would not repay packing the weights."""
    return (
        left.dtype in supported_dtypes()
        and left.shape[-2] >= 8
        and max(*left.shape, *right.shape) <= MAX_SIDE
    )


def build(library: Path) -> None:
    root = Path(torch.__file__).parent
    flags = [
        "-O2",
        "-std=c++20",
        "-march=native",
        "-shared",
        "-fPIC",
        f"-I{root / 'include'}",
        f"-L{root / 'lib'}",
    ]
    subprocess.run([cpp_compiler(), *flags, SOURCE, "-ltorch_cpu", "-o", library], check=True)


def load(library: Path) -> None:
    """Make the kernel visible to the graphs that are loaded afterwards."""
    ctypes.CDLL(str(library), os.RTLD_GLOBAL)

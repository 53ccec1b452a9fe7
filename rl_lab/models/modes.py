"""Training and eval mode, for layers such as dropout and batch norm.

Networks rest in eval mode. Only an update leaves it, and only for the networks that it trains.
"""

import contextlib
from collections.abc import Iterator

from torch import nn

_WITHOUT_MODES = ("rl_lab.", "torch.nn.modules.container")


@contextlib.contextmanager
def mode(network: nn.Module, *, training: bool) -> Iterator[None]:
    """Put `network` in this mode for a while. Frozen parts, such as target networks, stay in eval mode."""
    modules = list(network.modules())
    # Our own layers ignore the mode, and switching them would slow every eager update.
    if all(type(module).__module__.startswith(_WITHOUT_MODES) for module in modules):
        yield
        return
    before = [module.training for module in modules]
    network.train(training)
    if training:
        _freeze(network)
    try:
        yield
    finally:
        for module, was_training in zip(modules, before, strict=True):
            module.training = was_training


def _freeze(network: nn.Module) -> None:
    for child in network.children():
        if any(parameter.requires_grad for parameter in child.parameters()):
            _freeze(child)
        elif list(child.parameters()):
            child.eval()

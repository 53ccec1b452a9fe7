"""Format 1's module paths, which a user's code could still import under format 2."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

from rl_lab.runtime.upgrade.format_1_to_2.config import MOVED_MODULES

_HOMES: dict[str, list[str]] = {old: [new] for old, new in MOVED_MODULES.items()} | {
    "rl_lab.envs.bullet": [],
    "rl_lab.envs.sensors": ["rl_lab.robots.sensors.suite", "rl_lab.robots.sensor"],
    "rl_lab.envs.sensors.sensor": ["rl_lab.robots.sensor"],
}
"""The modules that now hold each old one's names."""


class _OldModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _HOMES else None

    def exec_module(self, module: ModuleType) -> None:
        for home in _HOMES[module.__name__]:
            for name, value in vars(importlib.import_module(home)).items():
                if not name.startswith("_"):
                    setattr(module, name, value)


_FINDER = _OldModules()


def allow_old_imports() -> None:
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)

"""Which options a run was composed from, which its resolved config no longer shows."""

from collections.abc import Mapping
from typing import Any


def overridden(origin: Mapping[str, Any]) -> dict[str, str]:
    """The keys and values, as text, of the overrides in an origin.json."""
    pairs = (str(override).partition("=") for override in origin.get("overrides", ()))
    return {key.lstrip("+~"): "null" if key.startswith("~") else value for key, _, value in pairs}


def choices(origin: Mapping[str, Any], config: Mapping[str, Any]) -> dict[str, str]:
    """The option of each config group. Hydra records no list of options, so the overrides supply those."""
    typed = {
        key: value
        for key, value in overridden(origin).items()
        if "/" in key or ("." not in key and isinstance(config.get(key, {}), dict))
    }
    chosen = dict(origin.get("choices", {})) | typed
    if config.get("teacher"):
        chosen["algorithm"] = "student"
    return chosen

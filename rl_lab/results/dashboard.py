"""A W&B workspace for a sweep, with panels for the metrics that its runs have logged."""

import contextlib
import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

from rl_lab.core.errors import UserError, import_extra
from rl_lab.results.groups import WHICH_ENV, Group, by
from rl_lab.results.records import RETURN, SECONDS, Record
from rl_lab.runtime import wandb_logger
from rl_lab.runtime.folder import METRICS
from rl_lab.runtime.wandb_logger import CHOICES, DEFAULT_PROJECT, VIDEO, WandbLogger

workspaces = import_extra("wandb_workspaces.workspaces", "dashboard")
panels = import_extra("wandb_workspaces.reports.v2", "dashboard")

SECTIONS = {
    "Why it may not learn": r"train/(\w*grad_norm|saturated_actions)|eval/value_bias",
    "Reward terms": r"(eval|rollout)/(reward|ending)/.+",
    "Returns": r"(eval|rollout)/.+",
    "Training": r"train/.+",
    "Model": r"model/[^/]+",
    "Model, by channel": r"model/error_\d+/.+",
    "Speed": r"time/.+",
}
"""A metric goes into the first section that matches it."""
VIDEO_KEYS = ("logger.video_seconds", "eval.video_seconds")


def uses_wandb(run: Record) -> bool:
    return run.settings.get("logger._target_") == f"{WandbLogger.__module__}.{WandbLogger.__name__}"


def destination(runs: Sequence[Record]) -> tuple[str | None, str]:
    """The entity and the project that the runs log to."""
    places = {
        wandb_logger.destination(
            str(run.settings.get("logger.entity") or "") or None,
            str(run.settings.get("logger.project") or ""),
        )
        for run in filter(uses_wandb, runs)
    }
    if len(places) > 1:
        listed = ", ".join(sorted(f"{entity or 'your default'}/{project}" for entity, project in places))
        raise UserError(
            f"logger.project: these runs log to {listed}. A workspace shows one; give a narrower DIR."
        )
    return places.pop() if places else (None, DEFAULT_PROJECT)


def build_workspace(groups: Sequence[Group], name: str, entity: str, project: str) -> Any:
    runs = [run for group in groups for run in group.runs]
    content: dict[str, list[Any]] = {title: [] for title in ("Returns", *SECTIONS)}
    logged = _logged(groups)
    for metric in sorted(logged, key=lambda metric: (metric != RETURN, metric)):
        if titles := [title for title, pattern in SECTIONS.items() if re.fullmatch(pattern, metric)]:
            baseline = {metric.replace("model/error_", "model/baseline_")} & logged - {metric}
            content[titles[0]].append(_curve("step", [metric, *baseline]))
    if {RETURN, SECONDS} <= logged:
        content["Returns"].insert(1, _curve(SECONDS, [RETURN]))
    if any(run.settings.get(key) for run in filter(uses_wandb, runs) for key in VIDEO_KEYS):
        content["Video"] = [panels.MediaBrowser(media_keys=[VIDEO])]
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name=re.sub(r"[^\w .,=-]", "", name) or DEFAULT_PROJECT,  # W&B refuses emoji.
        sections=[
            workspaces.Section(name=title, panels=found, is_open=title != "Model, by channel")
            for title, found in content.items()
            if found
        ],
        settings=workspaces.WorkspaceSettings(x_axis="step", max_runs=max(len(groups), 10)),
        runset_settings=workspaces.RunsetSettings(
            filters=_filter(runs),
            groupby=[workspaces.Config(key) for key in _grouping_keys(groups)],
        ),
    )


def publish(workspace: Any, identity: str) -> str:
    """Save it as the one view of this identity, and give its address. The SDK would add one each time."""
    workspace._internal_name = f"nw-{hashlib.sha256(identity.encode()).hexdigest()[:11]}-v"
    with contextlib.suppress(ValueError):  # There is none yet.
        workspace._internal_id = workspaces.Workspace.from_url(workspace.url)._internal_id
    return workspace.save().url


def definition(workspace: Any) -> dict[str, Any]:
    """What the SDK sends to the server. It has no public way to show that."""
    return workspace._to_model().spec.model_dump(mode="json", by_alias=True, exclude_none=True)


def _filter(runs: Sequence[Record]) -> str:
    """Python source. The SDK would not escape quotes in it, and rewrites operators even inside strings."""
    names = repr(sorted(set(map(_wandb_group, runs))))
    return "Metric('Group') in " + re.sub("[=<>]", lambda sign: f"\\x{ord(sign[0]):x}", names)


def _wandb_group(run: Record) -> str:
    own = f"{run.config.get('name')}-{run.origin.get('id')}"
    return str(run.settings.get("logger.group") or run.origin.get("group") or own)


def _curve(x: str, metrics: list[str]) -> Any:
    title = metrics[0] if x == "step" else f"{metrics[0]} against wall time"
    return panels.LinePlot(title=title, x=x, y=metrics, groupby_aggfunc="mean", groupby_rangefunc="minmax")


def _grouping_keys(groups: Sequence[Group]) -> list[str]:
    """The env comes first, so that no curve averages the returns of two."""
    runs = [run for group in groups for run in group.runs]
    keys: list[str] = []
    for key in ("env.name", *WHICH_ENV):
        alike = by(groups, lambda group: tuple(str(group.settings.get(known)) for known in keys)).values()
        if any(len({str(group.settings.get(key)) for group in members}) > 1 for members in alike):
            keys.append(key)
    return keys + [
        f"{CHOICES}.{key}" if any(key in r.chosen for r in runs) else key for key in groups[0].values
    ]


def _logged(groups: Sequence[Group]) -> set[str]:
    """From the furthest run of each group, since seeds log the same names."""
    names: set[str] = set()
    for group in groups:
        sound = [run for run in group.runs if (run.folder / METRICS).is_file()]
        if sound:
            for line in (max(sound, key=lambda run: run.step).folder / METRICS).read_bytes().splitlines():
                with contextlib.suppress(ValueError, TypeError):  # The last may be half written.
                    names.update(json.loads(line))
    return names

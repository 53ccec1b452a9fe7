"""`rl-lab dashboard DIR`: a sweep's W&B workspace, published where there is a key."""

import argparse
from pathlib import Path

from rl_lab.app.console import command
from rl_lab.core.errors import UserError
from rl_lab.results.groups import group_runs
from rl_lab.results.outputs import OutputFolder
from rl_lab.results.records import read_records
from rl_lab.runtime.folder import SWEEP, read_record, write_record
from rl_lab.runtime.wandb_logger import has_key, import_wandb


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "rl-lab dashboard",
        description="Write DIR/dashboard.json and, with a W&B key, publish it as a saved view.",
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="a sweep, a run, or a folder of them")
    folder = parser.parse_args(argv).folder

    wandb = import_wandb()
    from rl_lab.results.dashboard import build_workspace, definition, destination, publish, uses_wandb

    records = read_records([folder])
    entity, project = destination(records)
    groups = group_runs(records)
    workspace = build_workspace(groups, folder.resolve().name, entity or "", project) if groups else None
    if not workspace or not workspace.sections:
        raise UserError(f"{folder}: no run has logged a metric yet. Try again once one has.")
    file = folder / "dashboard.json"
    about = {"entity": entity, "project": project, "name": workspace.name}
    with OutputFolder(folder, "dashboard", [file.name], "run this on a copy").staged() as staging:
        write_record(staging / file.name, about | {"spec": definition(workspace)})
    print(f"Written to {file}:", ", ".join(f"{s.name} ({len(s.panels)})" for s in workspace.sections))

    if not any(map(uses_wandb, records)):
        print("Not published, since W&B has none of these runs. To publish, train with logger=wandb.")
        return 0
    try:
        if wandb.setup().settings.mode != "online" or not has_key():
            print(
                "Not published, since W&B is offline or has no key. To publish: unset WANDB_MODE, run "
                "`wandb login`, upload offline runs with `wandb sync`, then run:",
                command("dashboard", folder),
            )
            return 0
        workspace.entity = entity or wandb.Api().default_entity
        identity = read_record(folder / SWEEP).get("group") or str(folder.resolve())
        print(f"Published: {publish(workspace, identity)}")
    except Exception as error:  # Not all of the SDK's are a wandb.Error.
        raise UserError(f"W&B did not take the workspace: {error}") from None
    return 0

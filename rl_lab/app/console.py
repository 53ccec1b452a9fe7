"""What the command line says, and how it ends."""

import io
import logging
import os
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from rl_lab.core.errors import UserError
from rl_lab.core.system.signals import Signalled, unwind_on_signals
from rl_lab.results.runs import Run

NOTE_LENGTH = 100


def exit_code(command: Callable[[], int]) -> int:
    """Run a command as a program: a user's mistake or a signal ends it without a traceback."""
    show_log()
    unwind_on_signals()
    try:
        return command()
    except UserError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except Signalled as stop:
        return 128 + stop.number
    except BrokenPipeError:  # As in `rl-lab status DIR | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def show_log() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the terminal cannot show must not end a run.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("rl_lab").setLevel(logging.INFO)


def command(*words: str | Path) -> str:
    """An `rl-lab` command that can be pasted into the user's shell."""
    program = "rl-lab" if shutil.which("rl-lab") else Path(sys.executable).with_name("rl-lab")
    return shlex.join(shorten(word) if isinstance(word, Path) else word for word in (program, *words))


def shorten(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def printable(text: str) -> str:
    """Names come from the user's files, and may hold line breaks or a terminal's control codes."""
    return "".join(character if character.isprintable() else "?" for character in text)


def farewell(run: Run) -> str:
    result, folder = run.result, run.folder
    if run.state != "finished":
        return f"Interrupted at step {result['step']:,}. To go on: {command('resume', folder)}"
    counted = "updates" if result.get("offline") else "steps"
    reward = result["eval_return"]
    score = "It was not evaluated." if reward is None else f"Return: {reward:,.2f}"
    return "\n".join(
        [
            f"Finished {result['step']:,} {counted} in {result['wall_seconds']:,.0f} s. {score}",
            f"Run folder: {shorten(folder)}",
            "Try next:",
            f"  {command('eval', folder)}",
            f"  {command('report', folder)}",
            f"  {command('export', folder)}",
        ]
    )


def table(runs: Sequence[Run], root: Path) -> str:
    rows = [("run", "state", "step", "return", ""), *(_row(run, root) for run in runs)]
    name, state, step, reward = (max(len(row[column]) for row in rows) for column in range(4))
    lines = [f"{a:<{name}}  {b:<{state}}  {c:>{step}}  {d:>{reward}}  {e}".rstrip() for a, b, c, d, e in rows]
    counts = Counter(run.state for run in runs)
    return "\n".join([*lines, ", ".join(f"{count} {state}" for state, count in counts.items())])


def _row(run: Run, root: Path) -> tuple[str, ...]:
    step, reward = run.result.get("step"), run.result.get("eval_return")
    note = str(run.result.get("error") or "").strip().rpartition("\n")[2]
    cells = (
        str(run.folder.relative_to(root) if run.folder != root else root.resolve().name),
        run.state,
        str(step) if isinstance(step, int) else "-",
        f"{reward:.2f}" if isinstance(reward, float) else "-",
        note if len(note) <= NOTE_LENGTH else f"{note[: NOTE_LENGTH - 3]}...",
    )
    return tuple(map(printable, cells))

"""Every run, and why any is not counted."""

from collections.abc import Iterator

from rl_lab.results.comparison import Comparison
from rl_lab.results.sections.blocks import Block
from rl_lab.results.wording import number


def run_tables(comparison: Comparison) -> Iterator[Block]:
    runs = comparison.run_rows()
    for title, counted in (("Not counted", False), ("Finished", True)):
        texts = ["folder", "name", "label", "seed"] if counted else ["folder", "name", "state", "problem"]
        rows = [
            [
                *("" if run[column] is None else _last_lines(str(run[column])) for column in texts),
                *(number(run[column]) for column in ("step", "return" if counted else "latest_return")),
            ]
            for run in runs
            if (run["state"] == "finished") == counted
        ]
        if rows:
            columns = [*map(str.capitalize, texts), "Step", "Return" if counted else "Latest return"]
            yield Block(f"{title}: {len(rows)}", columns=columns, rows=rows, text_columns=4, folded=counted)


def _last_lines(text: str) -> str:
    """A traceback's end says what went wrong."""
    return text if len(text) <= 400 else f"…{text[-400:]}"

"""What all figures share: their style, files, and a layout that suits their width."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.core.errors import import_extra
from rl_lab.results.tables import as_text, is_number

styles, figures, ticker = (import_extra(f"matplotlib.{m}", "report") for m in ("style", "figure", "ticker"))

GREY = "#8a8f98"
WIDTH = 7.0
"""Inches: the width of two columns."""
PIXELS = 1190
"""The width of a PNG."""
MIN_PANEL_WIDTH = 1.5
LETTERS_PER_INCH = 15

_STYLE = {
    "text.parse_math": False,  # A "$" in a user's name stays a "$".
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
}


def save(draw: Callable[[Any], None], stem: Path, width: float = WIDTH) -> bytes:
    """Write STEM.pdf and STEM.png, `width` inches wide, and return the latter."""
    with styles.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = figures.Figure(figsize=(width, 2.6), dpi=PIXELS / width, layout="constrained")
        draw(figure)
        figure.get_layout_engine().execute(figure)
        figure.set_layout_engine(None)  # Otherwise each format is laid out and drawn twice.
        figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})
        figure.savefig(png := io.BytesIO(), format="png", pil_kwargs={"compress_level": 3})
    Path(f"{stem}.png").write_bytes(png.getvalue())
    return png.getvalue()


def grid(figure: Any, count: int, columns: int, height: float, **shared: bool) -> list[Any]:
    """`count` panels, in as many of `columns` as fit, and in rows that are as full as can be."""
    rows = math.ceil(count / min(columns, max(1, int(figure.get_figwidth() / MIN_PANEL_WIDTH))))
    columns = math.ceil(count / rows)
    if figure.get_figwidth() < columns * height:  # A panel is never much taller than it is wide.
        height = figure.get_figwidth() / columns
    figure.set_figheight(0.4 + height * rows)
    panels = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for unused in panels[count:]:
        unused.remove()
    return panels[:count]


def left_edge(panels: Sequence[Any]) -> Sequence[Any]:
    return panels[:: panels[0].get_gridspec().ncols]


def bottom_edge(panels: Sequence[Any]) -> Sequence[Any]:
    return panels[-panels[0].get_gridspec().ncols :]


def letters(figure: Any, share: float = 1.0) -> int:
    """How many fit in a share of the figure's width."""
    return int(share * figure.get_figwidth() * LETTERS_PER_INCH)


def fitted(text: str, axes: Any) -> str:
    """Wrapped to a panel's width."""
    return wrapped(text, letters(axes.figure, 0.85 / axes.get_gridspec().ncols))


def wrapped(text: str, width: int) -> str:
    """A key such as `algorithm.critic_lr` is broken after a dot, a slash or `=`, not within a word."""
    wrapper = textwrap.TextWrapper(width, max_lines=4, placeholder="…")
    wrapper.wordsep_re = re.compile(r"(\s+|(?<=[./])(?=[a-z])|(?<==))")
    return wrapper.fill(text) or " "


def legend(figure: Any, handles: Mapping[str, Any]) -> None:
    labels = [wrapped(label, letters(figure) - 8) for label in handles]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    if sum(len(label) + 6 for label in labels) <= letters(figure):
        columns = len(labels)
    else:
        columns = max(1, letters(figure) // (longest + 6))
    lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    figure.set_figheight(figure.get_figheight() + 0.17 * lines)
    figure.legend(
        list(handles.values()),
        labels,
        loc="outside lower center",
        ncols=columns,
        handlelength=1.6,
        columnspacing=1.2,
    )


def log_scale(axis: Any) -> None:
    """With plain numbers: Matplotlib's own are typeset as mathematics."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    axis.set_major_formatter(_short)
    axis.set_minor_locator(ticker.NullLocator())


def _short(value: float, _: int) -> str:
    if 0.01 <= value < 10_000:
        return f"{value:g}"
    return np.format_float_scientific(value, 2, trim="-", exp_digits=1)


def positions(axes: Any, values: Sequence[Any]) -> np.ndarray:
    """Numbers on a scale that suits them; anything else as evenly spaced names."""
    if all(map(is_number, values)):
        if min(values) > 0 and max(values) / min(values) >= 50 and not isinstance(max(values), int):
            log_scale(axes.xaxis)
        elif max(map(abs, values)) < 0.01:  # Their labels are long.
            axes.locator_params("x", nbins=3)
        return np.array(values, float)
    names = list(dict.fromkeys(map(as_text, values)))
    axes.set_xticks(range(len(names)), [wrapped(name, 14) for name in names])
    axes.margins(x=0.2)
    return np.array([names.index(as_text(value)) for value in values], float)

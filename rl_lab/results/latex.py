"""A table as LaTeX that needs only booktabs, and compiles under pdflatex whatever its cells hold."""
# ruff: noqa: RUF001

import re
import textwrap
import unicodedata
from collections.abc import Sequence

MAX_LINES = 40
"""A tabular cannot break across pages, so a longer table becomes several."""
CELL_LETTERS, HEADING_LETTERS = 36, 14

_MATHS = {
    **{letter: rf"\{unicodedata.name(letter).split()[-1].lower()}" for letter in "αβγδεζηθικμνξπρστυφχψω"},
    **{letter: rf"\{unicodedata.name(letter).split()[-1].title()}" for letter in "ΓΔΘΞΠΣΥΦΨΩ"},
    "ο": "o",
    "ς": r"\varsigma",
    "λ": r"\lambda",  # Unicode spells it "lamda".
    "Λ": r"\Lambda",
    "<": "<",
    ">": ">",
    "|": "|",
    "\\": r"\backslash",
    "{": r"\{",
    "}": r"\}",
    "~": r"\sim",
    "−": "-",
    "±": r"\pm",
    "×": r"\times",
    "·": r"\cdot",
    "≤": r"\leq",
    "≥": r"\geq",
    "≈": r"\approx",
    "≠": r"\neq",
    "→": r"\rightarrow",
    "∞": r"\infty",
    "●": r"\bullet",
    "✓": r"\surd",
    "†": r"^\dagger",
    "°": r"^\circ",
    "²": "^2",
    "³": "^3",
}
# Only what LaTeX's default font encoding has.
_SYMBOLS = {
    **{letter: f"${maths}$" for letter, maths in _MATHS.items()},
    **{letter: rf"\{letter}" for letter in "_%&#"},
    "$": r"$\$$",  # As text it may come from a bitmap font, which publishers refuse.
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)),
    "^": r"\^{}",
    "`": r"\`{}",
    '"': r"\texttt{\char34}",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
    "–": "--",
    "—": "---",
    "…": r"\ldots{}",
    "ß": r"\ss{}",
    "ı": r"\i{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "æ": r"\ae{}",
    "Æ": r"\AE{}",
    "œ": r"\oe{}",
    "Œ": r"\OE{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
    "\N{ZERO WIDTH SPACE}": "",
    "\N{VARIATION SELECTOR-16}": "",
}
_COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327"
_ACCENTS = dict(zip(_COMBINING, "`'^~=u.\"rHvdc", strict=True))


def as_latex(columns: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int, comment: str) -> str:
    """The first `text_columns` are set left, and the others are numbers. `comment` may serve as a caption."""
    sides = ["l" if index < text_columns else "r" for index in range(len(columns))]
    heading = " & ".join(
        _cell(name, side, "b", HEADING_LETTERS) for name, side in zip(columns, sides, strict=True)
    )
    lines = [f"% {line}" for line in textwrap.wrap(escaped(comment), 100, break_long_words=False)]
    lines.append(r"% Needs \usepackage{booktabs}.")
    tallest = max((len(_wrapped(text, CELL_LETTERS)) for row in rows for text in row), default=1)
    at_once = max(1, MAX_LINES // max(tallest, 1))
    for first in range(0, len(rows), at_once):
        if first:
            lines.append(r"\par\bigskip")
        lines += [rf"\begin{{tabular}}{{{''.join(sides)}}}", r"\toprule", rf"{heading} \\", r"\midrule"]
        for row in rows[first : first + at_once]:
            cells = (_cell(text, side, "t", CELL_LETTERS) for text, side in zip(row, sides, strict=True))
            lines.append(" & ".join(cells) + r" \\")
        lines += [r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def escaped(text: str) -> str:
    """A character that pdflatex has no way to set becomes its code point, such as U+673A."""
    text = re.sub(r"(?<![\w-])-(?=\d)", "−", unicodedata.normalize("NFC", text))
    parts = []
    for before, letter in zip(f" {text}", text, strict=False):
        if letter == before and letter in "-',":  # TeX would join the two into a dash or a quotation mark.
            parts.append("{}")
        latex = _letter(letter)
        parts.append(f"[U+{ord(letter):04X}]" if latex is None else latex)
    return "".join(parts)


def unsettable(text: str) -> set[str]:
    return {letter for letter in unicodedata.normalize("NFC", text) if _letter(letter) is None}


def _letter(letter: str) -> str | None:
    if letter in _SYMBOLS:
        return _SYMBOLS[letter]
    if letter.isspace():
        return " "
    if letter.isascii():
        return letter if letter.isprintable() else None
    base, *marks = list(unicodedata.normalize("NFKD", letter))
    if base == letter:
        return None
    if not any(map(unicodedata.combining, marks)):  # A variant, such as a ligature or the micro sign.
        parts = [_letter(part) for part in (base, *marks)]
        return None if None in parts else "".join(map(str, parts))
    latex = _letter(base)
    if latex is None or not all(mark in _ACCENTS for mark in marks):
        return None
    for mark in marks:
        latex = rf"\{_ACCENTS[mark]}{{{latex}}}"
    return latex


def _wrapped(text: str, letters: int) -> list[str]:
    return [
        part for line in text.splitlines() for part in textwrap.wrap(line, letters, break_on_hyphens=False)
    ]


def _cell(text: str, side: str, anchor: str, letters: int) -> str:
    longest_word = max(map(len, text.split()), default=0)
    letters = max(letters, min(longest_word, CELL_LETTERS))
    lines = [escaped(line) for line in _wrapped(text, letters)]
    # After the end of a row or a rule, LaTeX would take any of these for an argument.
    lines = [f"{{}}{line}" if line.lstrip().startswith(("[", "*", "(")) else line for line in lines]
    if len(lines) < 2:
        return "".join(lines)
    stacked = r" \\ ".join(lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}"

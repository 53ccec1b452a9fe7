"""The user's own labels and order for groups, and one colour for each label."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from rl_lab.core.errors import UserError
from rl_lab.results.groups import UNSET, Group, by
from rl_lab.results.tables import as_text, is_number

_OKABE_ITO = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Colour-blind safe.
COLOURS = (*_OKABE_ITO, "#332288", "#882255", "#999933", "#000000")
MAX_LISTED = 12

Labels = Sequence[str] | Mapping[str, str | None] | str | PathLike[str]
"""In order: lines of GROUP=LABEL, a mapping, or a YAML file of one. The label may be left out."""


def relabel(groups: Sequence[Group], labels: Labels) -> None:
    """A name may stand for one group in each env, as where each env has settings of its own."""
    if isinstance(labels, str | PathLike):
        pairs = _read(Path(labels))
    elif isinstance(labels, Mapping):
        pairs = [(str(name), "" if label is None else str(label)) for name, label in labels.items()]
    else:
        pairs = [_split(line, groups) for line in labels]

    names: dict[Group, str] = {}
    for place, (name, label) in enumerate(pairs):
        named = _named(name, groups)
        if not named:
            raise UserError(f"label {name}: no group is called this. The groups are:{_listing(groups)}")
        for alike in by(named, lambda group: group.env).values():
            if len(alike) > 1:
                raise UserError(f"label {name}: this fits several groups. Name one:{_listing(alike)}")
        for group in named:
            if group in names:
                raise UserError(f"label {name}: {names[group]} names this group too. Give it once.")
            names[group] = name
            group.place, group.given_label = place, label.strip()
    for (_, label), alike in by(groups, lambda group: (group.env, group.label)).items():
        if len(alike) > 1 and any(group.given_label for group in alike):
            raise UserError(f"label {label}: two groups would have it. Give each its own:{_listing(alike)}")


def assign_colours(envs: Sequence[Sequence[Group]]) -> None:
    """To the first groups of each env. Colours go by label, so they stay put when a ranking changes.

    Once all are in use, a colour is shared by labels that meet in no env.
    """
    drawn = [groups[: len(COLOURS)] for groups in envs]
    everyone = sorted((group for groups in drawn for group in groups), key=lambda g: (g.place, g.label))
    labels_of_envs = [{group.label for group in groups} for groups in drawn]
    colours: dict[str, str] = {}
    for label in dict.fromkeys(group.label for group in everyone):
        taken = {colours.get(other) for labels in labels_of_envs if label in labels for other in labels}
        uses = Counter(colours.values())
        colours[label] = min((c for c in COLOURS if c not in taken), key=uses.__getitem__, default="")
    for group in everyone:
        group.colour = colours[group.label]


def _read(file: Path) -> list[tuple[str, str]]:
    """All is text as typed, so that a label such as `No` or `1.10` stays what it is."""
    try:
        root = yaml.compose(file.read_bytes(), yaml.SafeLoader)
    except (OSError, yaml.YAMLError, RecursionError) as error:
        raise UserError(f"labels {file} cannot be read: {error}") from None
    pairs = root.value if isinstance(root, yaml.MappingNode) else []
    if not pairs or not all(isinstance(node, yaml.ScalarNode) for pair in pairs for node in pair):
        raise UserError(
            f"labels {file}: give a line for each group, such as `algorithm=sac: SAC`. "
            "Put a label in quotes if it starts with a bracket."
        )
    return [(name.value, "" if label.tag.endswith(":null") else label.value) for name, label in pairs]


def _split(line: str, groups: Sequence[Group]) -> tuple[str, str]:
    """Both sides of GROUP=LABEL may hold "=", so GROUP is the longest start that names any."""
    ends = [found.start() for found in re.finditer("=|$", line)]
    end = max((end for end in ends if _named(line[:end], groups)), default=len(line))
    return line[:end], line[end + 1 :]


def _named(name: str, groups: Sequence[Group]) -> list[Group]:
    """`name` is a label in full, or some of its settings, parted by commas or spaces."""
    name = name.strip()
    if in_full := [group for group in groups if group.own_label == name]:
        return in_full
    if as_one_term := _fitting([name], groups):  # A value may have spaces of its own.
        return as_one_term
    terms = re.findall(r"(?:\[[^]]*]|\{[^}]*}|[^,\s])+", re.sub(r"\s*=\s*", "=", name))
    return _fitting(terms, groups) if terms else []


def _fitting(terms: Sequence[str], groups: Sequence[Group]) -> list[Group]:
    """In each env, a group whose label has no more than the terms goes before those whose labels do."""
    fitting = [group for group in groups if all(_fits(term, group) for term in terms)]
    named = []
    for alike in by(fitting, lambda group: group.env).values():
        exact = [g for g in alike if sum(value is not UNSET for value in g.values.values()) == len(terms)]
        named += exact or alike
    return named


def _fits(term: str, group: Group) -> bool:
    """`term` is KEY=VALUE, where the key's last parts will do, or a value of the label alone."""
    if any(_same(term, value) for value in group.values.values()):
        return True
    typed, has_key, text = term.lstrip("+").partition("=")
    keys = [key for key in group.values if key.endswith((f".{typed}", f"/{typed}"))]
    return bool(has_key) and any(_same(text, group.value(key)) for key in (typed, *keys))


def _same(text: str, value: Any) -> bool:
    if is_number(value):
        try:
            return as_text(float(text)) == as_text(float(value))
        except ValueError:
            return False
    typed, shown = (re.sub(r"[\s'\"]", "", each).lower() for each in (text, as_text(value)))
    return value is not UNSET and typed == shown


def _listing(groups: Sequence[Group]) -> str:
    labels = list(dict.fromkeys(group.own_label for group in groups))
    if len(labels) > MAX_LISTED:
        labels[MAX_LISTED:] = [f"and {len(labels) - MAX_LISTED} more, which a report with no labels lists"]
    return "".join(f"\n  {label}" for label in labels)

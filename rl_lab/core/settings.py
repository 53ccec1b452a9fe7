"""Checks config against the signature of what it configures.

A class's or function's keyword-only parameters are its schema: their names, annotations and defaults.
Its positional parameters are what the framework hands it. A user's own class gets the same checks.
"""

import dataclasses
import functools
import inspect
import math
import pkgutil
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any

import pydantic
from pydantic import Field

from rl_lab.core.errors import UserError, suggest
from rl_lab.core.signatures import signature

Count = Annotated[int, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]

TARGET = "_target_"
MAX_DEPTH = 32

_RULES = pydantic.ConfigDict(
    extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True, coerce_numbers_to_str=True
)
_BOOLEAN_HINT = "YAML reads a bare yes, no, on, off, true or false as a boolean; put text in quotes."


def configure(node: Mapping[str, Any], key: str) -> functools.partial[Any]:
    """Turn `{_target_: dotted.name, **settings}`, found at `key`, into a partial with checked settings.

    Nested nodes with a `_target_` become partials too.
    """
    settings = dict(node)
    target = locate(settings.pop(TARGET, None), f"{key}.{TARGET}")
    return functools.partial(target, **check(target, settings, key))


def check(target: Callable[..., Any], settings: Mapping[str, Any], key: str) -> dict[str, Any]:
    """The given settings of `target`, converted to their annotated types."""
    given = {name: _prepare(value, _join(key, name), 0) for name, value in settings.items()}
    parameters, takes_any = schema(target)
    extra = {name: given.pop(name) for name in list(given) if takes_any and name not in parameters}
    try:
        model = _model(target).model_validate(given)
    except pydantic.ValidationError as error:
        raise UserError(_explain(error, parameters, given, key)) from None
    checked = {name: getattr(model, f"field_{name}") for name in given}
    _refuse_booleans_as_numbers(given, checked, key)
    return checked | extra


def locate(name: object, key: str) -> Callable[..., Any]:
    """The class or function with this dotted name."""
    try:
        target = pkgutil.resolve_name(str(name))
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"{key}={name}: cannot import it ({error}). Give a dotted name, such as my_module.MyClass, "
            "from an installed package, the current folder or --config-dir."
        ) from None
    if not callable(target):
        raise UserError(f"{key}={name}: this is neither a class nor a function.")
    return target


def schema(target: Callable[..., Any]) -> tuple[dict[str, inspect.Parameter], bool]:
    """The settings of `target`, and whether it also takes settings of any other name.

    A class that passes `**settings` on has those of its bases too. A signature with no keyword-only
    parameter, as in other libraries, offers all its parameters. So does a wrapper, after its `env`.
    """
    functions = [target]
    if inspect.isclass(target):
        functions = [vars(base)["__init__"] for base in target.__mro__[:-1] if "__init__" in vars(base)]
    found: dict[str, inspect.Parameter] = {}
    takes_any = False
    for function in functions:
        parameters = list(signature(function).parameters.values())[function is not target :]
        named = [p for p in parameters if p.kind is p.KEYWORD_ONLY] or [
            p.replace(default=None if p.default is p.empty else p.default)
            for p in parameters
            if p.kind is p.POSITIONAL_OR_KEYWORD
        ]
        if function is functions[0] and parameters and parameters[0].name == "env":
            named = [p for p in parameters[1:] if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        hints = _hints(target if dataclasses.is_dataclass(target) else function)
        found = {p.name: p.replace(annotation=hints.get(p.name, Any)) for p in named} | found
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        if not takes_any:
            break
    return found, takes_any


def flatten(node: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Each leaf by its dotted key. A list is a leaf, and so is an empty mapping."""
    flat: dict[str, Any] = {}
    for name, value in node.items():
        key = f"{prefix}{name}"
        flat |= flatten(value, f"{key}.") if isinstance(value, dict) and value else {key: value}
    return flat


def _hints(owner: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner, include_extras=True)
    except (NameError, TypeError):  # Other libraries annotate with names that exist only for type checkers.
        return {}


@functools.cache
def _model(target: Callable[..., Any]) -> type[pydantic.BaseModel]:
    # Aliases, because a setting may have a name that pydantic reserves, such as "copy".
    fields: dict[str, Any] = {
        f"field_{name}": (p.annotation, Field(... if p.default is p.empty else None, alias=name))
        for name, p in schema(target)[0].items()
    }
    return pydantic.create_model("Settings", __config__=_RULES, **fields)


def _join(*parts: object) -> str:
    return ".".join(str(part) for part in parts if part != "")


def _prepare(value: Any, key: str, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise UserError(f"{key}: settings may be nested at most {MAX_DEPTH} deep.")
    if isinstance(value, Mapping):
        if TARGET in value:
            return configure(value, key)
        return {name: _prepare(item, _join(key, name), depth + 1) for name, item in value.items()}
    if isinstance(value, list):
        return [_prepare(item, _join(key, index), depth + 1) for index, item in enumerate(value)]
    if isinstance(value, float) and math.isnan(value):
        raise UserError(f"{key}=nan: give a number.")
    return value


def _refuse_booleans_as_numbers(given: Any, checked: Any, key: str) -> None:
    if isinstance(given, bool) and not isinstance(checked, bool):
        raise UserError(f"{key}={given}: give a number. {_BOOLEAN_HINT}")
    if isinstance(given, dict):
        values = checked if isinstance(checked, dict) else vars(checked)
        for name in given.keys() & values.keys():
            _refuse_booleans_as_numbers(given[name], values[name], _join(key, name))
    elif isinstance(given, list):
        for index, pair in enumerate(zip(given, checked, strict=False)):
            _refuse_booleans_as_numbers(*pair, _join(key, index))


def _explain(
    error: pydantic.ValidationError, parameters: dict[str, inspect.Parameter], given: Any, key: str
) -> str:
    """One line for each key at fault. A union reports once for each member, so those are joined."""
    complaints: dict[str, list[str]] = {}
    unknown: list[str] = []
    problems = [(problem, _path_in(given, problem["loc"])) for problem in error.errors()]
    parents = {tuple(path[:depth]) for _, path in problems for depth in range(len(path))}
    for problem, path in problems:
        if tuple(path) in parents and problem["type"].endswith(("_type", "literal_error")):
            continue  # A ramp with one bad key need not be told that it is no number.
        if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            names = _names_beside(path, {name: p.annotation for name, p in parameters.items()})
            unknown.append(f"{_join(key, *path)}: unknown key. {suggest(path[-1], names)}")
        elif problem["type"] in ("missing", "missing_argument"):
            complaints.setdefault(_join(key, *path, problem["loc"][-1]), []).append("this key is required")
        else:
            message = problem["msg"].removeprefix("Value error, ").replace("Input should be", "should be")
            if isinstance(problem["input"], bool):
                message += f". {_BOOLEAN_HINT}"
            complaints.setdefault(f"{_join(key, *path)}={problem['input']}", []).append(message.rstrip("."))
    lines = unknown or [f"{where}: {', or '.join(dict.fromkeys(why))}." for where, why in complaints.items()]
    return "\n".join(dict.fromkeys(lines))


def _path_in(value: Any, location: Sequence[str | int]) -> list[str | int]:
    """Pydantic's location, less the names of union members."""
    path = []
    for part in location:
        if (isinstance(value, dict) and part in value) or (
            isinstance(value, list) and part in range(len(value))
        ):
            path.append(part)
            value = value[part]  # type: ignore[index]
    return path


def _names_beside(path: Sequence[str | int], fields: dict[str, Any]) -> list[str]:
    for part in path[:-1]:
        if part in fields:
            fields = {k: v for cls in _dataclasses_in(fields[str(part)]) for k, v in _hints(cls).items()}
    return list(fields)


def _dataclasses_in(annotation: Any) -> Iterator[Any]:
    if inspect.isclass(annotation) and dataclasses.is_dataclass(annotation):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _dataclasses_in(argument)

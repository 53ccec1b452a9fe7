"""The XML of a URDF: its elements, their numbers and the files that they name."""

import codecs
import math
import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from rl_lab.core.errors import UserError, listed
from rl_lab.robots.model.urdf.packages import package_folders, renamed_folders

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 32
MAX_NUMBER = 1e100

_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf(inity)?)", re.ASCII | re.IGNORECASE)
_OPTIONAL_VARIABLE = re.compile(r"\$\(optenv \w+ ([^)]*)\)")


class Document:
    """A parsed file, and the notes on what had to be repaired in it."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self._lines: dict[Element, int] = {}
        self._notes: dict[str, dict[str, None]] = {}
        self.root = self._parse()

    def error(self, problem: str, element: Element | None = None) -> UserError:
        line = f", line {self._lines[element]}" if element in self._lines else ""
        return UserError(f"env.urdf={self.path}{line}: {problem}")

    def note(self, sentence: str, name: str) -> None:
        """Record that the sentence holds for a name. Its `{}` stands for all such names."""
        self._notes.setdefault(sentence, {})[name] = None

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(sentence.format(listed(list(names))) for sentence, names in self._notes.items())

    def numbers(
        self, owner: str, element: Element | None, attribute: str, count: int, default: float | None = None
    ) -> tuple[float, ...]:
        """An attribute's numbers. Without a default it is required. Only a limit may be infinite."""
        text = None if element is None else element.get(attribute)
        if element is None or text is None or not text.strip():
            if default is None:
                raise self.error(f"'{owner}' lacks the attribute '{attribute}' here. Add it.", element)
            return (default,) * count
        written = f"<{element.tag} {attribute}=\"{text[:80]}\"> of '{owner}'"
        # A comma with a space after it cannot be a decimal comma.
        words = re.sub(r"(?<=\d),\s", " ", _OPTIONAL_VARIABLE.sub(r"\1", text[:1000])).split()
        if attribute == "scale" and len(words) == 1:
            words *= count
        # A spare 0 or 1 is dropped. Any other spare word may be half of a number.
        too_many = len(words) > count and (count == 1 or not set(words[count:]) <= {"0", "1"})
        if too_many or len(words) < count or not all(map(_NUMBER.fullmatch, words)):
            wanted = "one number" if count == 1 else f"{count} numbers with spaces between them"
            advice = (
                "Expand it with xacro." if "$" in text else "Write a number like -1.5 or 2e-3, in SI units."
            )
            raise self.error(f"{written} must be {wanted}. {advice}", element)
        values = tuple(map(float, words[:count]))
        if element.tag not in ("limit", "safety_controller") and max(map(abs, values)) > MAX_NUMBER:
            raise self.error(f"{written} must be finite.", element)
        if len(words) > count or "," in text or "$" in text:
            self.note("Loosely written numbers were read as: {}.", f"{written} as {' '.join(words[:count])}")
        return values

    def number(
        self, owner: str, element: Element | None, attribute: str, default: float | None = None
    ) -> float:
        return self.numbers(owner, element, attribute, 1, default)[0]

    def amount(
        self, owner: str, element: Element | None, attribute: str, default: float | None = None
    ) -> float:
        """A number that cannot be negative."""
        value = self.number(owner, element, attribute, default)
        if element is not None and (value < 0 or math.isnan(value)):
            raise self.error(
                f"<{element.tag} {attribute}=\"{value:g}\"> of '{owner}' cannot be negative.", element
            )
        return value

    def find(self, reference: str) -> Path | None:
        """The file that a `filename` attribute means."""
        package, name = split_reference(reference)
        if package is None:
            return _first_file(self.path.parents, name)
        if found := _first_file(package_folders(package, self.path), name):
            return found
        if found := _first_file(renamed_folders(package, self.path, self.root.get("name", "")), name):
            self.note("Taken to be the URDF's own package, whose folder has another name: {}.", package)
            return found
        absolute = Path("/", package, name)
        return absolute if ":///" in reference and os.path.isfile(absolute) else None  # noqa: PTH113

    def _parse(self) -> Element:
        try:
            if not self.path.is_file():
                raise self.error("there is no such file. Give the path of a .urdf file.")
            if self.path.stat().st_size > MAX_BYTES:
                raise self.error(f"a URDF may take up to {MAX_BYTES // 2**20} MiB, its meshes aside.")
            root = self._build(self.path.read_bytes())
        except OSError as error:
            raise self.error(f"it cannot be read ({error.strerror}).") from None
        except (expat.ExpatError, ValueError, LookupError) as error:
            raise self.error(f"this is not valid XML ({error}). Mend it, and save it as UTF-8.") from None
        if root.tag != "robot":
            way_out = "Use env=mjcf env.mjcf=PATH." if root.tag == "mujoco" else "Convert it to URDF."
            raise self.error(f"its top element is <{root.tag}>, but a URDF's is <robot>. {way_out}")
        if macro := [element for element in root.iter() if element.tag.startswith("xacro:")]:
            raise self.error(
                "it holds xacro macros. Expand them first: xacro robot.xacro > robot.urdf", macro[0]
            )
        return root

    def _build(self, data: bytes) -> Element:
        """Namespaces are not resolved, as in ROS: files use prefixes that they never declare."""
        skipped = 0
        if not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            # XML forbids blank lines before the declaration and a NUL after the end, but both are common.
            data = data.removeprefix(codecs.BOM_UTF8).rstrip(b" \t\r\n\0\x1a")
            skipped = data.count(b"\n") - data.lstrip().count(b"\n")
        builder, parser = TreeBuilder(), expat.ParserCreate()
        depth = 0

        def start(tag: str, attributes: dict[str, str]) -> None:
            nonlocal depth
            if (depth := depth + 1) > MAX_DEPTH + 1:
                raise self.error(f"its elements may be nested at most {MAX_DEPTH} deep.")
            self._lines[builder.start(tag, attributes)] = skipped + parser.CurrentLineNumber

        def end(tag: str) -> None:
            nonlocal depth
            depth -= 1
            builder.end(tag)

        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.CharacterDataHandler = builder.data
        parser.Parse(data.lstrip(), True)
        return builder.close()


def split_reference(reference: str) -> tuple[str | None, str]:
    """The package that a `filename` attribute names, if any, and the path."""
    scheme, _, name = reference.strip().replace("\\", "/").rpartition("://")
    package, slash, inside = name.lstrip("/").partition("/")
    if scheme in ("package", "model") and slash:
        return unquote(package), inside.lstrip("/")
    return None, name


def _first_file(folders: Iterable[Path], name: str) -> Path | None:
    candidates = (folder / spelt for folder in folders for spelt in (name, unquote(name)))
    return next((path.absolute() for path in candidates if os.path.isfile(path)), None)  # noqa: PTH113

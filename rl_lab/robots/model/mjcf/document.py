"""The XML of an MJCF, with its includes in place and its files found, checked before MuJoCo reads it."""

import codecs
import math
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat
from xml.sax.saxutils import quoteattr

from rl_lab.core.errors import UserError, import_extra
from rl_lab.core.system.quiet import quiet_mujoco

MAX_BYTES = 8 * 2**20
"""Of all the XML together."""
MAX_ASSET_BYTES = 256 * 2**20
MAX_ELEMENTS = 50_000
MAX_BODIES = 1024
MAX_DEPTH = 128
MAX_FIELD_POINTS = 4096**2

_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_WITH_FILES = ("mesh", "hfield", "flexcomp", "texture")
_IMAGES, _MESHES = (".png", ".ktx"), (".stl", ".obj", ".msh")


class Document:
    """One model. Each `<model>` that it attaches is a document of its own.

    files: The file that each attribute of an asset names.
    models: The document that each `<model>` names.
    """

    def __init__(self, path: Path, outer: "Document | None" = None) -> None:
        self.path = path.expanduser().absolute()
        self._top: Document = outer._top if outer else self
        self._chain: tuple[Path, ...] = (*(outer._chain if outer else ()), self.path.resolve())
        self._bytes, self._included = 0, {self.path.resolve()}
        self._places: dict[Element, tuple[Path, int]] = {}
        self.root = self._parse(self.path)
        if self.root.tag != "mujoco":
            way_out = "Use env=urdf env.urdf=PATH." if self.root.tag == "robot" else "Give the main file."
            raise self.error(f"its top element is <{self.root.tag}>, but an MJCF's is <mujoco>. {way_out}")
        self._include(self.root, 0)
        self.models = {element: self._attached(element) for element in self.root.findall("asset/model")}
        self._elements, self._bodies = self._size(self.root)
        self.files = self._find_assets()

    def error(self, problem: str, element: Element | None = None) -> UserError:
        file, line = (self.path, 0) if element is None else self._places[element]
        place = "" if file == self._top.path else f", in {file}"
        if line:
            place += f", line {line}"
        return UserError(f"env.mjcf={self._top.path}{place}: {problem}")

    def spec(self) -> Any:
        """A new `MjSpec`, without textures, which we do not draw."""
        quiet_mujoco(console=False)
        attached: dict[str, bytes] = {}

        def attach(model: Document) -> str:
            name = f"model{id(model)}.xml"
            attached[name] = model.text(str, attach, textures=False).encode()
            return name

        text = self.text(str, attach, textures=False)
        try:
            return import_extra("mujoco", "mujoco").MjSpec.from_string(text, include=attached)
        except ValueError as error:
            raise self.refusal(error) from None

    def refusal(self, error: ValueError) -> UserError:
        """MuJoCo's complaint, at the line of the user's file that it is about."""
        message, element = str(error).strip().removeprefix("XML ").removeprefix("Error: "), None
        if line := re.search(r",? line (\d+)", message):
            if not self.models:  # Otherwise the line may be any model's.
                element = dict(enumerate(self._written(self.root, textures=False), 1)).get(int(line[1]))
            message = message.replace(line[0], "")
        message = "; ".join(filter(None, message.splitlines()))[:400]
        return self.error(f"MuJoCo refuses it ({message}). Mend that in the file.", element)

    def text(
        self, name_file: Callable[[Path], str], name_model: Callable[["Document"], str], textures: bool = True
    ) -> str:
        """The XML, with an element on each line, and each file under the name that it is given."""
        written = set(self._written(self.root, textures))

        def write(element: Element) -> str:
            attributes = dict(element.attrib)
            attributes |= {name: name_file(file) for name, file in self.files.get(element, {}).items()}
            if element in self.models:
                attributes["file"] = name_model(self.models[element])
            if not textures:
                attributes.pop("texture", None)
            pairs = "".join(f" {name}={quoteattr(value)}" for name, value in attributes.items())
            inside = "".join(f"\n{write(child)}" for child in element if child in written)
            return f"<{element.tag}{pairs}>{inside}</{element.tag}>"

        return write(self.root) + "\n"

    def _written(self, element: Element, textures: bool) -> Iterator[Element]:
        if element.tag != "skin" and (textures or element.tag not in ("texture", "layer")):
            yield element
            for child in element:
                yield from self._written(child, textures)

    def _parse(self, path: Path) -> Element:
        place = Element("file")
        self._places[place] = path, 0
        try:
            if not path.is_file():
                raise self.error("there is no such file. Give the path of an MJCF, such as scene.xml.", place)
            self._top._bytes += path.stat().st_size
            if self._top._bytes > MAX_BYTES:
                raise self.error(f"an MJCF and its includes may take up to {MAX_BYTES // 2**20} MiB.", place)
            return self._build(path)
        except OSError as error:
            raise self.error(f"it cannot be read ({error.strerror}).", place) from None
        except (expat.ExpatError, ValueError, LookupError) as error:
            raise self.error(
                f"this is not valid XML ({error}). Mend it, and save it as UTF-8.", place
            ) from None

    def _build(self, path: Path) -> Element:
        data = path.read_bytes()
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            data = data.decode("utf-16").encode()
        # MuJoCo takes anything in a comment, and blank lines before the declaration. XML does not.
        data = _COMMENT.sub(
            lambda comment: b"\n" * comment[0].count(b"\n"), data.removeprefix(codecs.BOM_UTF8)
        )
        data = re.sub(rb"\A(\s*)<\?xml[^>]*>", rb"\1", data).rstrip(b" \t\r\n\0\x1a")
        builder, parser = TreeBuilder(), expat.ParserCreate()

        def start(tag: str, attributes: dict[str, str]) -> None:
            element = builder.start(tag, attributes)
            self._places[element] = path, parser.CurrentLineNumber
            if len(self._places) > MAX_ELEMENTS:
                raise self.error(f"an MJCF may have up to {MAX_ELEMENTS:,} elements.", element)

        def refuse_entity(*_: object) -> None:
            raise ValueError("MuJoCo reads no <!ENTITY>")

        parser.StartElementHandler, parser.EndElementHandler = start, builder.end
        parser.EntityDeclHandler = refuse_entity
        parser.Parse(data, True)
        return builder.close()

    def _include(self, parent: Element, depth: int) -> None:
        """Replace each `<include>` below `parent` by the contents of its file."""
        if depth > MAX_DEPTH:
            raise self.error(f"its elements may be nested at most {MAX_DEPTH} deep.", parent)
        children = []
        for child in parent:
            if child.tag != "include":
                self._include(child, depth + 1)
                children.append(child)
                continue
            file = self._find(child, "file")
            if file.resolve() in self._included:
                problem = f"{file.name} is included twice, or includes itself. Remove this <include>."
                raise self.error(problem, child)
            self._included.add(file.resolve())
            root = self._parse(file)
            self._include(root, depth + 1)
            children += root
        parent[:] = children

    def _attached(self, element: Element) -> "Document":
        file = self._find(element, "file")
        if file.resolve() in self._chain or len(self._chain) > 8:
            raise self.error(
                f"{file.name} attaches itself, or lies over 8 models deep. Remove this.", element
            )
        return Document(file, self)

    def _size(self, element: Element) -> tuple[int, int]:
        """How many elements and bodies this makes. A few bytes can ask for millions."""
        sizes = [(1, int(element.tag == "body")), *map(self._size, element)]
        if element.tag == "attach" and self.models:
            sizes.append(max((model._elements, model._bodies) for model in self.models.values()))
        elements, bodies = map(sum, zip(*sizes, strict=True))
        copies = _product(element.get("count", "1"))
        if element.tag in ("composite", "flexcomp"):
            bodies += 1
        if elements * copies > MAX_ELEMENTS or bodies * copies > MAX_BODIES:
            problem = f"an MJCF may make up to {MAX_BODIES:,} bodies and {MAX_ELEMENTS:,} elements in all."
            raise self.error(problem, element)
        points = _product(f"{element.get('nrow', '')} {element.get('ncol', '')}")
        if points > MAX_FIELD_POINTS:
            raise self.error(f"a height field may have up to {MAX_FIELD_POINTS:,} points.", element)
        return elements * copies, bodies * copies

    def _find_assets(self) -> dict[Element, dict[str, Path]]:
        """The compiler's folders are used up here, since `text` names each file in full."""
        folders, strip = {"meshdir": "", "texturedir": ""}, False
        for compiler in self.root.findall("compiler"):
            if (both := compiler.attrib.pop("assetdir", None)) is not None:
                folders = dict.fromkeys(folders, both)
            folders = {name: compiler.attrib.pop(name, folder) for name, folder in folders.items()}
            strip = compiler.attrib.pop("strippath", str(strip).lower()) == "true"
        files: dict[Element, dict[str, Path]] = {}
        for element in self.root.iter():
            names = [name for name, value in element.items() if name.startswith("file") and value]
            for name in names if element.tag in _WITH_FILES else ():
                is_texture = element.tag == "texture"
                try:
                    file = self._find(
                        element, name, folders["texturedir" if is_texture else "meshdir"], strip
                    )
                except UserError:
                    if is_texture:
                        continue
                    raise
                is_mesh = element.tag == "mesh" and "content_type" not in element.attrib
                if is_mesh and file.suffix.lower() not in _MESHES:
                    raise self.error(f"MuJoCo cannot read {file.name}. Convert it to STL or OBJ.", element)
                if not is_texture or file.suffix.lower() in _IMAGES:
                    files.setdefault(element, {})[name] = file
        return files

    def _find(self, element: Element, attribute: str, folder: str = "", strip: bool = False) -> Path:
        """As MuJoCo does: from the main file's folder, or else from that of the file which names it."""
        name, folder = (text.replace("\\", "/") for text in (element.get(attribute, ""), folder))
        if strip:
            name = name.rpartition("/")[2]
        beside = self._places[element][0].parent
        candidates = [self.path.parent / folder / name, beside / name, beside / folder / name]
        # MuJoCo drops `..` without following links.
        for file in (form for each in candidates for form in (Path(os.path.normpath(each)), each)):
            if os.path.isfile(file):  # noqa: PTH113  This one never raises.
                if file.stat().st_size > MAX_ASSET_BYTES:
                    raise self.error(f"{file} is over {MAX_ASSET_BYTES // 2**20} MiB. Simplify it.", element)
                return file
        raise self.error(
            f'<{element.tag} {attribute}="{name[:200]}"> is not at {str(candidates[0])[:400]}. '
            "Put the file there, or mend the path.",
            element,
        )


def _product(numbers: str) -> int:
    """Of the whole numbers in a text. MuJoCo reports any other."""
    return math.prod(int(digits[:12]) for digits in re.findall(r"\d+", numbers)[:3])

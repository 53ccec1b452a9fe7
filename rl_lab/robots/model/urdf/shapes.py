"""Reads the shapes of a URDF's links."""

from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from rl_lab.core.errors import UserError, listed
from rl_lab.physics.description import Frame, Link, Shape
from rl_lab.physics.mechanics import bounds
from rl_lab.robots.model.urdf.document import Document, split_reference
from rl_lab.robots.model.urdf.inertia import MASSLESS, read_frame
from rl_lab.robots.model.urdf.meshes import (
    MeshError,
    convex_hulls,
    drawn_with_y_up,
    has_comma_in_unit,
    visual_parts,
)

_EVIDENCE = 3
"""The fewest links that turning the meshes must put right."""
_Y_TO_Z = Frame(rpy=(np.pi / 2, 0.0, 0.0)).matrix


def read_links(document: Document, elements: dict[str, Element], visuals: bool) -> dict[str, Link]:
    """The links with their shapes, still without mass."""
    # ROS and PyBullet pass over a DAE's up axis. Some files count on it, and their masses show that.
    plain = _misplaced(_Reader(document, False, False), elements)
    turned = _misplaced(_Reader(document, False, True), elements) if len(plain) >= _EVIDENCE else plain
    if up_axis := len(plain - turned) >= _EVIDENCE + 2 * len(turned - plain):
        document.note(
            "DAE meshes were turned by their up axis, as only then do they fit the masses: {}.", "Y_UP"
        )
    reader = _Reader(document, visuals, up_axis)
    links = {name: reader.link(name, element) for name, element in elements.items()}
    if reader.undrawn:
        first = next(iter(reader.undrawn.values()))
        document.note("Not drawn: {}", f"a <visual> of {listed(list(reader.undrawn))}. On {first}")
    return links


def _misplaced(reader: "_Reader", elements: dict[str, Element]) -> set[str]:
    """The links that have their centre of mass outside the box around their collision shapes."""
    names = set()
    for name, element in elements.items():
        if shapes := reader.link(name, element).collisions:
            lower, upper = bounds(shapes, np.eye(4))
            centre = read_frame(reader.document, name, element.find("inertial")).xyz
            if np.any((centre < lower) | (centre > upper)):
                names.add(name)
    return names


def _not_found(reference: str) -> str:
    package, name = split_reference(reference)
    if package is None:
        return "is not in the URDF's folder or a folder above it. Put it there, or mend the path."
    return (
        f"was not found: no package '{package}' around the URDF, in ROS_PACKAGE_PATH or in AMENT_PREFIX_PATH "
        f"has it. Add the folder that holds '{package}/{name}' to ROS_PACKAGE_PATH, or write the path from "
        "the URDF's folder, without package://."
    )


class _Reader:
    def __init__(self, document: Document, visuals: bool, up_axis: bool) -> None:
        self.document, self._visuals, self._up_axis = document, visuals, up_axis
        self.undrawn: dict[str, str] = {}
        self._materials = {each.get("name"): each for each in document.root.iter("material") if len(each)}

    def link(self, name: str, element: Element) -> Link:
        collisions = [shape for part in element.findall("collision") for shape in self._shapes(name, part)]
        visuals: list[Shape] = []
        for part in element.findall("visual") if self._visuals else ():
            try:
                visuals += [
                    self._painted(name, shape, part.find("material")) for shape in self._shapes(name, part)
                ]
            except UserError as error:  # Training reads no visual, so refusing would come too late.
                self.undrawn[name] = str(error).removeprefix(f"env.urdf={self.document.path}, ")
        contact = {
            each.tag: self.document.number(name, each, "value", 1.0) for each in element.findall("contact/*")
        }
        return Link(name, MASSLESS, tuple(collisions), tuple(visuals), contact)

    def _shapes(self, link: str, part: Element) -> list[Shape]:
        """The solids of a <collision> or <visual>."""
        document = self.document
        geometry, origin = part.find("geometry/*"), read_frame(document, link, part)
        if geometry is None or geometry.tag not in ("box", "sphere", "cylinder", "capsule", "mesh"):
            raise document.error(
                f"a <{part.tag}> of '{link}' needs a <geometry>: a box, sphere, cylinder, capsule or mesh.",
                part,
            )
        if geometry.tag == "mesh":
            return self._meshes(link, geometry, origin, part.tag == "collision")
        if geometry.tag == "box":
            shape = Shape("box", document.numbers(link, geometry, "size", 3), origin)
        elif geometry.tag == "sphere":
            shape = Shape("sphere", document.numbers(link, geometry, "radius", 1), origin)
        else:
            size = document.number(link, geometry, "radius"), document.number(link, geometry, "length")
            shape = Shape("capsule" if geometry.tag == "capsule" else "cylinder", size, origin)
        if min(shape.size) < 0:
            raise document.error(f"the <{geometry.tag}> of '{link}' has a negative size.", geometry)
        if max(shape.size) == 0:
            document.note("A shape of size zero is left out: {}.", link)
            return []
        return [replace(shape, size=tuple(max(side, 1e-6) for side in shape.size))]

    def _meshes(self, link: str, mesh: Element, origin: Frame, collides: bool) -> list[Shape]:
        document = self.document
        name, scale = mesh.get("filename", ""), document.numbers(link, mesh, "scale", 3, 1.0)
        if (path := document.find(name)) is None:
            raise document.error(f"the mesh '{name}' of '{link}' {_not_found(name)}", mesh)
        try:
            if has_comma_in_unit(path):
                document.note("The comma in a DAE's <unit> was read as a decimal point: {}.", path.name)
            if not all(scale):
                raise MeshError("has a scale of zero")
            if self._up_axis and drawn_with_y_up(path):
                origin, scale = Frame.of(origin.matrix @ _Y_TO_Z), (scale[0], scale[2], scale[1])
            if collides:
                return [Shape("mesh", scale, origin, path, hull * scale) for hull in convex_hulls(path)]
            return [Shape("mesh", scale, origin, part.file, rgba=part.rgba) for part in visual_parts(path)]
        except MeshError as problem:
            raise document.error(
                f"the mesh '{name}' of '{link}' {problem}. Mend or replace it.", mesh
            ) from None

    def _painted(self, link: str, shape: Shape, material: Element | None) -> Shape:
        """The shape in its material, unless its mesh has a colour of its own."""
        if material is None or shape.rgba is not None:
            return shape
        material = material if len(material) else self._materials.get(material.get("name"), material)
        colour, texture = material.find("color[@rgba]"), material.find("texture[@filename]")
        if colour is not None:
            count = 3 if len(colour.attrib["rgba"].split()) == 3 else 4
            shape = replace(shape, rgba=(*self.document.numbers(link, colour, "rgba", count), 1.0)[:4])
        if texture is None:
            return shape
        return replace(shape, texture=self.document.find(texture.attrib["filename"]))

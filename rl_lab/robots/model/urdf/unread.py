"""Names what a URDF says about its links and joints that the reader does not use."""

from xml.etree.ElementTree import Element

from rl_lab.robots.model.urdf.document import Document

# Each element's attributes, and its children. Some of them have no bearing on a simulation.
_KNOWN = {
    "link": ("name type", "inertial collision visual contact"),
    "inertial": ("", "origin mass inertia"),
    "mass": ("value", ""),
    "inertia": ("ixx ixy ixz iyy iyz izz", ""),
    "collision": ("name", "origin geometry material verbose"),
    "geometry": ("name", "box sphere cylinder capsule mesh material"),
    "box": ("size", ""),
    "sphere": ("radius", ""),
    "cylinder": ("radius length", ""),
    "capsule": ("radius length", ""),
    "mesh": ("filename scale", ""),
    "origin": ("xyz rpy quat_xyzw", ""),
    "joint": (
        "name type dont_collapse",
        "parent child origin axis limit dynamics mimic safety_controller calibration",
    ),
    "axis": ("xyz", ""),
    "limit": ("lower upper effort velocity", ""),
    "dynamics": ("damping friction", ""),
    "mimic": ("joint multiplier offset", ""),
    "safety_controller": ("soft_lower_limit soft_upper_limit k_position k_velocity", ""),
}
_REPEATABLE = ("collision", "visual", "material")


def note_unread(document: Document) -> None:
    for owner in (*document.root.findall("link"), *document.root.findall("joint")):
        for what in _unread(owner):
            escaped = what.replace("{", "{{").replace("}", "}}")
            document.note(f"{escaped} is not used: {{}}.", owner.attrib["name"])


def _unread(element: Element) -> list[str]:
    if element.tag not in _KNOWN:
        return []
    attributes, children = (names.split() for names in _KNOWN[element.tag])
    found = [
        f"The attribute '{name}' of <{element.tag}>"
        for name in element.attrib
        if name not in attributes and not name.startswith("xmlns")
    ]
    for child in element:
        if child.tag not in children:
            found.append(f"<{child.tag}> in <{element.tag}>")
        elif child.tag not in _REPEATABLE and child is not element.find(child.tag):
            found.append(f"A second <{child.tag}> in <{element.tag}>")
        else:
            found += _unread(child)
    return found

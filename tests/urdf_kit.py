"""Small URDFs and meshes, drawn in the ways that real ones are."""

import numpy as np
import trimesh
from robot_kit import slider, urdf

RADIUS = 0.05
MOTOR = '<limit effort="2" velocity="20"/>'


def words(vector):
    return " ".join(map(str, vector))


def ball(radius, at=(0, 0, 0)):
    return (
        f'<collision><origin xyz="{words(at)}"/><geometry><sphere radius="{radius}"/></geometry></collision>'
    )


def solid(name, mass, shapes, centre=(0, 0, 0)):
    moments = " ".join(f'i{axes}="{0.004 * mass}"' for axes in ("xx", "yy", "zz"))
    inertial = f'<origin xyz="{words(centre)}"/><mass value="{mass}"/><inertia {moments}/>'
    return f'<link name="{name}"><inertial>{inertial}</inertial>{shapes}</link>'


def body(centre=(0, 0, 0), skid=""):
    box = f'<origin xyz="{words(centre)}"/><geometry><box size="0.3 0.2 0.04"/></geometry>'
    return solid("body", 2, f"<collision>{box}</collision>{skid}", centre)


def wheel(name, at, axis=(0, 1, 0), parent="body", radius=RADIUS, limit=MOTOR, turn=(0, 0, 0)):
    return solid(name, 0.1, ball(radius)) + (
        f'<joint name="{name}" type="continuous"><parent link="{parent}"/><child link="{name}"/>'
        f'<origin xyz="{words(at)}" rpy="{words(turn)}"/><axis xyz="{words(axis)}"/>{limit}</joint>'
    )


def cart(centre=(0, 0, 0), axis=(0, 1, 0), names="abcd"):
    corners = np.add(centre, [(0.1, 0.1, 0), (0.1, -0.1, 0), (-0.1, 0.1, 0), (-0.1, -0.1, 0)])
    return urdf(body(centre), *(wheel(name, at, axis) for name, at in zip(names, corners, strict=True)))


def two_wheeler(*parts, centre=(-0.08, 0, 0), skid=""):
    return urdf(body(centre, skid), wheel("left", (0, 0.15, 0)), wheel("right", (0, -0.15, 0)), *parts)


def omni():
    parts = [body()]
    for hub, bearing in enumerate(np.radians([0, 120, 240])):
        at = (0.25 * np.cos(bearing), 0.25 * np.sin(bearing), 0)
        parts.append(wheel(f"hub{hub}", at, (1, 0, 0), radius=0.03, turn=(0, 0, bearing)))
        for roller, angle in enumerate(np.arange(4) * np.pi / 2):
            at, axis = (0, 0.04 * np.sin(angle), -0.04 * np.cos(angle)), (0, np.cos(angle), np.sin(angle))
            parts.append(wheel(f"roller{hub}{roller}", at, axis, f"hub{hub}", 0.02, ""))
    return urdf(*parts)


SKID_CART = two_wheeler(skid=ball(0.015, (-0.2, 0, -0.03)))


def meshed(name, scale="1 1 1"):
    geometry = f'<mesh filename="{name}" scale="{scale}"/>'
    return slider(geometry).replace(
        '<link name="block">', f'<link name="block"><visual><geometry>{geometry}</geometry></visual>'
    )


def cube_obj(x, start, between=lambda face: ""):
    """A 10 cm cube at x, whose vertices are numbered from `start`, with a line before each face."""
    corners = [f"v {x + a} {b} {c}\n" for a in (0, 0.1) for b in (0, 0.1) for c in (0, 0.1)]
    faces = ((0, 1, 3, 2), (4, 6, 7, 5), (0, 2, 6, 4), (1, 5, 7, 3), (0, 4, 5, 1), (2, 3, 7, 6))
    return "".join(corners) + "".join(
        f"{between(number)}f {' '.join(str(start + corner) for corner in face)}\n"
        for number, face in enumerate(faces)
    )


def painted(face):
    return f"usemtl paint{face}\n"


def grouped(face):
    return f"g side{face}\nusemtl paint{face}\n"


CUBES = {
    "one in six materials": ("o cube\n" + cube_obj(0, 1, painted), 1),
    "no object, and CRLF": (cube_obj(0, 1, painted).replace("\n", "\r\n"), 1),
    "two of one name": ("o part\n" + cube_obj(0, 1) + "o part\n" + cube_obj(0.6, 9), 2),
    "two in a group for each side": (cube_obj(0, 1, grouped) + cube_obj(0.6, 9, grouped), 2),
    "two groups that touch": ("o both\ng a\n" + cube_obj(0, 1) + "g a\n" + cube_obj(0.1, 9), 2),
}


def box_dae(unit):
    content = trimesh.creation.box((100, 100, 100)).export(file_type="dae")
    return content.replace(b"<asset>", f'<asset><unit meter="{unit}" name="mm"/>'.encode())

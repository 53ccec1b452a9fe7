"""Which joint each actuator of a compiled model drives, and what its control means there."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rl_lab.physics.description import Actuator, Mimic
from rl_lab.physics.mujoco.parts import is_scalar, mujoco

_TRANSMISSION, _DYNAMICS = mujoco.mjtTrn, mujoco.mjtDyn
_ON_JOINTS = (_TRANSMISSION.mjTRN_JOINT, _TRANSMISSION.mjTRN_JOINTINPARENT)
_LINEAR_DYNAMICS = (_DYNAMICS.mjDYN_NONE, _DYNAMICS.mjDYN_FILTER, _DYNAMICS.mjDYN_FILTEREXACT)


class Drive(NamedTuple):
    """One control.

    joint: That of the model. None where it has none to itself, as a thruster or a tendon over several joints.
    effort: The most force that it puts on the joint.
    """

    actuator: Actuator
    joint: int | None
    effort: float


def driven_joints(model: Any, actuator: int) -> dict[int, float]:
    """The hinges and slides that an actuator's length is a sum of, with their factors, Or else none."""
    kind, target = int(model.actuator_trntype[actuator]), int(model.actuator_trnid[actuator, 0])
    gear = float(model.actuator_gear[model.actuator_outadr[actuator], 0])
    if kind in _ON_JOINTS and is_scalar(model)[target]:
        return {target: gear}
    if kind == _TRANSMISSION.mjTRN_TENDON:
        path = range(model.tendon_adr[target], model.tendon_adr[target] + model.tendon_num[target])
        if (model.wrap_type[path] == mujoco.mjtWrap.mjWRAP_JOINT).all():
            return {int(model.wrap_objid[step]): gear * float(model.wrap_prm[step]) for step in path}
    return {}


def read_mimics(model: Any) -> dict[int, Mimic]:
    """The joints that linear equalities tie to another. A joint with an actuator of its own leads."""
    ties: dict[int, list[tuple[int, float, float]]] = {}
    for equality in np.flatnonzero((model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & model.eq_active0):
        first, second = int(model.eq_obj1id[equality]), int(model.eq_obj2id[equality])
        constant, slope, *curvature = model.eq_data[equality, :5].tolist()
        if second >= 0 and slope and not any(curvature):
            first_zero, second_zero = model.qpos0[model.jnt_qposadr[[first, second]]].tolist()
            offset = first_zero + constant - slope * second_zero
            ties.setdefault(second, []).append((first, slope, offset))
            ties.setdefault(first, []).append((second, 1 / slope, -offset / slope))
    actuated = set(model.actuator_trnid[np.isin(model.actuator_trntype, _ON_JOINTS), 0].tolist())
    mimics: dict[int, Mimic] = {}
    for leader in sorted(ties, key=lambda joint: (joint not in actuated, joint)):
        pending = [] if leader in mimics else [(leader, Mimic(model.joint(leader).name))]
        for joint, so_far in pending:
            for other, slope, offset in ties[joint]:
                if other != leader and other not in mimics and other not in actuated:
                    mimics[other] = Mimic(
                        so_far.joint, slope * so_far.multiplier, slope * so_far.offset + offset
                    )
                    pending.append((other, mimics[other]))
    return mimics


def read_drives(model: Any, start: Any, mimics: dict[int, Mimic]) -> list[Drive]:
    """In the order of `ctrl`."""
    drives: list[Drive] = []
    for index in range(model.nactuator):
        gears, length = dict[int, float](), 0.0
        for joint, factor in driven_joints(model, index).items():
            mimic = mimics.get(joint, Mimic(model.joint(joint).name))
            leader = model.joint(mimic.joint).id
            gears[leader] = gears.get(leader, 0.0) + factor * mimic.multiplier
            length += factor * mimic.offset
        for number in range(model.actuator_ctrlnum[index]):
            name = model.actuator(index).name
            if number:
                name += f".{mujoco.mj_actuatorInputName(model, index, number)}"
            actuator = Actuator(name, "direct", int(model.actuator_ctrladr[index]) + number)
            leader = next(iter(gears)) if len(gears) == 1 and any(gears.values()) else None
            if leader is None or any(drive.joint == leader for drive in drives):
                drives.append(
                    _drive(model, index, replace(actuator, pulls=_pulled(model, start, index)), None)
                )
            else:
                drives.append(
                    _drive(model, index, replace(actuator, gear=gears[leader], length=length), leader)
                )
    return drives


def joint_effort(model: Any, joint: int) -> float:
    return _most(model.jnt_actfrcrange[joint], model.jnt_actfrclimited[joint])


def _pulled(model: Any, data: Any, index: int) -> tuple[str, ...]:
    """The joints on which an actuator has a lever in this pose."""
    row = model.actuator_outadr[index]
    entries = data.moment_rowadr[row] + np.arange(data.moment_rownnz[row])
    dofs = data.moment_colind[entries][np.abs(data.actuator_moment[entries]) > 1e-9]
    return tuple(model.joint(joint).name for joint in np.unique(model.dof_jntid[dofs]))


def _drive(model: Any, index: int, actuator: Actuator, joint: int | None) -> Drive:
    """An affine actuator's force is `gain * control + bias + stiffness * length + damping * velocity`."""
    gain, gear = float(model.actuator_gainprm[index, 0]), actuator.gear
    has_bias = model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_AFFINE
    bias, stiffness, damping = model.actuator_biasprm[index, :3].tolist() if has_bias else (0.0, 0.0, 0.0)
    affine = (
        gain != 0
        and model.actuator_gaintype[index] == mujoco.mjtGain.mjGAIN_FIXED
        and int(model.actuator_dyntype[index]) in _LINEAR_DYNAMICS
        and (has_bias or model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_NONE)
        and model.actuator_plugin[index] < 0
    )
    limited = model.actuator_ctrllimited[actuator.control]
    controls = model.actuator_ctrlrange[actuator.control].tolist() if limited else [-math.inf, math.inf]
    effort = abs(gear) * _most(model.actuator_forcerange[index], model.actuator_forcelimited[index])
    if joint is not None and int(model.actuator_trntype[index]) in _ON_JOINTS:
        effort = min(effort, joint_effort(model, joint))
    kp, kd = -stiffness * gear**2, -damping * gear**2 + 0.0

    if affine and kp > 0:
        scale, offset = -stiffness * gear / gain, -(bias + stiffness * actuator.length) / gain + 0.0
        actuator = replace(actuator, kind="position", scale=scale, offset=offset, kp=kp, kd=kd)
    elif affine and joint is not None and not (bias or kp or kd):
        actuator = replace(actuator, kind="torque", scale=1 / (gain * gear))
        effort = min(effort, _most(controls, limited) / abs(actuator.scale))
    elif affine and joint is not None and kd > 0 and not (bias or kp or model.jnt_limited[joint]):
        actuator = replace(actuator, kind="velocity", scale=-damping * gear / gain, kd=kd)
    else:
        controls = controls if limited else [-1.0, 1.0]
        actuator, effort = replace(actuator, kp=1.0, kd=1.0), max(map(abs, controls))
    lower, upper = sorted((control - actuator.offset) / actuator.scale for control in controls)
    return Drive(replace(actuator, lower=lower, upper=upper), joint, effort)


def _most(ends: Any, limited: bool) -> float:
    return float(np.abs(ends).max()) if limited else math.inf

"""How a list of sensors becomes a space."""

from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.envs.codec.spaces import unstack
from rl_lab.robots.sensor import Sensor
from rl_lab.robots.sensors.suite import AmbiguousDtypeError, SensorSuite, UnsupportedConversionError

STATE = SimpleNamespace(copies=np.arange(1), each_copy=[None])


class Constant(Sensor):
    def __init__(self, value, space=None, channels=None, **settings):
        super().__init__(Box(-9, 9, np.shape(value)) if space is None else space, channels, **settings)
        self.value = value

    def read(self, state):
        return self.value


def suite(layout, **sensors):
    return SensorSuite(sensors.items(), layout, 0.02)


def camera():
    space = Dict(depth=Box(0, 9, (2, 2)), colour=Dict(red=Box(0, 255, (1,), np.uint8)))
    return Constant({"depth": np.ones((2, 2)), "colour": {"red": [7]}}, space)


def test_flat_layout_goes_by_name_and_not_by_declaration():
    z, a = Constant([3], Box(0, 5, (1,)), [Channel("height", "m")]), Constant([1, 2])
    for flat in suite("flat", z=z, a=a), suite("flat", a=a, z=z):
        assert flat.space == Box(np.float32([-9, -9, 0]), np.float32([9, 9, 5]))
        assert flat.reset(STATE, [0]).tolist() == [[1, 2, 3]]
        assert flat.channels == [Channel("a.0"), Channel("a.1"), Channel("z.height", "m")]


def test_flat_is_float32_whatever_the_shared_dtype():
    flat = suite("flat", a=Constant([1], dtype="float64"), b=Constant([2], dtype="float64"))
    assert flat.space.dtype == flat.reset(STATE, [0]).dtype == np.float32


def test_flat_refuses_mixed_dtypes():
    with pytest.raises(AmbiguousDtypeError, match=r"float32: a; int8: b.*env.observation=dict"):
        suite("flat", a=Constant([1]), b=Constant([2], dtype="int8"))


def test_flat_refuses_other_shapes():
    others = {"b": Constant([[1, 2]]), "c": camera(), "d": Constant(1, Discrete(2))}
    with pytest.raises(
        UnsupportedConversionError, match=r"unlike b \(shape \(1, 2\)\), c \(Dict\), d \(Disc"
    ):
        suite("flat", a=Constant([1]), **others)


def test_dict_keeps_dtypes_and_merges_a_sensors_own_dict():
    keyed = suite("dict", z=Constant([1]), a=Constant([2], dtype="float64"), camera=camera(), one=Constant(4))
    seen = keyed.reset(STATE, [0])
    assert list(keyed.space) == list(seen) == list(keyed.channels) == ["a", "colour", "depth", "one", "z"]
    assert (seen["z"].dtype, seen["a"].dtype, seen["colour"]["red"].dtype) == ("float32", "float64", "uint8")
    assert unstack(keyed.space, seen, 0) in keyed.space
    assert keyed.observe(STATE)["colour"]["red"] == 7


def test_dict_refuses_other_kinds_of_space():
    with pytest.raises(UnsupportedConversionError, match=r"gear \(Discrete\).*Declare a Box"):
        suite("dict", a=Constant([1]), gear=Constant(1, Discrete(2)))


@pytest.mark.parametrize(
    ("sensors", "message"),
    [
        ([], "no sensor"),
        ([("a", Constant([1])), ("a", Constant([2]))], "clash.* a"),
        ([("depth", Constant([1])), ("camera", camera())], "clash.*'depth'.*camera.*depth"),
        ([("privileged", Constant([1]))], "clash.*critic"),
        ([("a", Constant([1, 2], channels=[Channel("x")]))], "sensors.a: it names 1 channels"),
        ([("a", Constant([1, 2], Box(0, 1, (3,))))], r"sensors.a: a reading has the shape \(2,\)"),
    ],
)
def test_refusals(sensors, message):
    with pytest.raises(UserError, match=message):
        SensorSuite(sensors, "dict", 0.02).reset(STATE, [0])


def test_each_sensor_has_noise_of_its_own():
    both = suite("dict", a=Constant([0], noise=1.0), b=Constant([0], noise=1.0)).reset(STATE, [5])
    assert both["a"] != both["b"]
    assert suite("dict", b=Constant([0], noise=1.0)).reset(STATE, [5])["b"] == both["b"]

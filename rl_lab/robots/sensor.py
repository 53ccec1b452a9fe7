"""The base class of every sensor."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from gymnasium.spaces import Space
from numpy.typing import ArrayLike
from pydantic import Field

from rl_lab.core.channels import Channel
from rl_lab.core.mirror import Mirror
from rl_lab.core.settings import Fraction, NonNegative, Positive
from rl_lab.robots.model.settings import Latency
from rl_lab.robots.sides import Sides

MAX_HISTORY = 1000

Spread = NonNegative | list[NonNegative]
Offset = float | list[float]
History = Annotated[int, Field(ge=1, le=MAX_HISTORY)]
Dtype = Literal["float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16"]


@dataclass(frozen=True)
class SignalSettings:
    """How a reading differs from the truth. `Sensor` describes each field."""

    noise: Spread = 0.0
    bias: Offset = 0.0
    bias_std: Spread = 0.0
    latency: float = 0.0
    rate: float | None = None
    dropout: float = 0.0
    history: int = 1
    dtype: Dtype | None = None


class Sensor(ABC):
    """Reads true values from a snapshot of the robot. Noise, latency and the rest are then applied.

    A subclass passes its space (a Box, or a Dict of them), its channels (a list in C order, or a dict of
    lists) and its `**settings` to this constructor, and implements `read`.

    noise: Standard deviation of Gaussian noise on each sample: one number, or one for each channel.
    bias: A constant offset: one number, or one for each channel.
    bias_std: Standard deviation of a further offset, drawn once an episode.
    latency: Age of a reading in seconds, interpolated between control steps.
    rate: Samples a second; the reading holds between them. Null samples at every control step.
    dropout: Probability that a sample is lost, so that the previous one holds.
    history: Number of control steps whose readings are shown, newest first.
    dtype: Type of the reading. Null keeps that of the sensor's space, which is float32 unless given.
    """

    circular: ArrayLike = False
    """Which channels wrap around at their bounds, as a heading does."""
    stepwise = False
    """Whether values jump, so that a delayed reading must not be interpolated."""
    measured = True
    """False for what the controller knows without measuring. The latency randomiser spares those."""
    picture = False
    """Whether it is (height, width, channels). A history then adds channels, oldest first."""
    shows_goal = False
    """Whether a task's goal changes it, so that hindsight cannot put another in its place."""
    tracked_links: Sequence[str] = ()
    """Links whose frames each snapshot is to take from the engine, besides the base's and the feet's."""
    definition: Mapping[str, Any] = {}
    """What else a real robot must know to give this reading. It goes into the export."""

    def __init__(
        self,
        space: Space,
        channels: Sequence[Channel] | Mapping[str, Any] | None = None,
        *,
        noise: Spread = 0.0,
        bias: Offset = 0.0,
        bias_std: Spread = 0.0,
        latency: Latency = 0.0,
        rate: Positive | None = None,
        dropout: Fraction = 0.0,
        history: History = 1,
        dtype: Dtype | None = None,
    ) -> None:
        self.space = space
        self.channels = channels
        self.signal_settings = SignalSettings(noise, bias, bias_std, latency, rate, dropout, history, dtype)

    def reset(self, episode: Any, /) -> None:  # noqa: B027
        """Forget the last episode.

        A sensor is given its episode's `numpy.random.Generator`, from which it must draw any randomness. One
        whose `read` is `@batched` is given the indices of the envs that start anew, at first all of them.
        """

    def mirror(self, sides: Sides) -> Mirror | None:
        """How one reading changes when left and right swap, for `algorithm.symmetric`. None if unknown."""
        return None

    @abstractmethod
    def read(self, state: Any) -> ArrayLike | Mapping[str, Any]:
        """The true value, shaped like the space, with a first axis over `state.copies` if `@batched`.

        Called once a control step for each env.
        """

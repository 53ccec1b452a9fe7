"""A device to copy. Replace `_connect` and `_ask` with your machine's driver."""

import json
import math
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box


class RealPendulum(gymnasium.Env):
    dt = 0.05

    def __init__(self) -> None:
        """Only describe the device here. The networks are built and compiled before the first reset."""
        high = np.array([1, 1, 8], np.float32)
        self.observation_space, self.action_space = Box(-high, high), Box(-2, 2, (1,))
        self._link: Any = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        """Bring the device to a safe start, under the rest action."""
        super().reset(seed=seed)
        if self._link is None:
            self._connect()
        return self._observation(self._ask({"brake": True})), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Send the action at once, and wait for the next reading. That wait sets the pace."""
        torque = float(action[0])
        reading = self._ask({"torque": torque})
        angle = math.remainder(reading["angle"], math.tau)
        reward = -(angle**2 + 0.1 * reading["speed"] ** 2 + 0.001 * torque**2)
        return self._observation(reading), reward, False, False, {}

    def close(self) -> None:
        """Make the device safe. This may be called in the middle of a step that hangs, so await no answer."""
        if self._link is not None:
            self._socket.sendall(b'{"torque": 0}\n')
            self._socket.shutdown(socket.SHUT_WR)
            self._rig.terminate()
            self._rig.wait()

    def _connect(self) -> None:
        # In a session of its own: Ctrl-C does not reach a real machine either.
        command = [sys.executable, Path(__file__).with_name("rig.py")]
        self._rig = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
        self._socket = socket.create_connection(("127.0.0.1", int(self._rig.stdout.readline())))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._link = self._socket.makefile()

    def _ask(self, request: dict[str, Any]) -> dict[str, float]:
        self._socket.sendall(json.dumps(request).encode() + b"\n")
        return json.loads(self._link.readline())

    def _observation(self, reading: dict[str, float]) -> np.ndarray:
        return np.array(
            [math.cos(reading["angle"]), math.sin(reading["angle"]), reading["speed"]], np.float32
        )

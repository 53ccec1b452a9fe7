"""Plays the part of a machine: a pendulum that moves in real time, behind a loopback socket.

It prints its port, and answers each line of JSON with one. Its physics are those of Gymnasium's Pendulum-v1.
"""

import json
import math
import random
import socket
import time

PERIOD, JITTER = 0.05, 0.005
COMMAND_LIFETIME = 0.25
"""The motor goes off so long after its last command. A real machine needs such a watchdog of its own."""
BRAKE_DAMPING = 5.0
TIME_STEP = 0.001


class Pendulum:
    """The angle is 0 upright."""

    def __init__(self) -> None:
        self.angle, self.speed, self.torque, self.damping = math.pi, 0.0, 0.0, 0.0
        self.time = self.commanded_at = time.monotonic()

    def catch_up(self) -> None:
        now = time.monotonic()
        while self.time < now:
            if self.time - self.commanded_at > COMMAND_LIFETIME:
                self.torque = 0.0
            acceleration = 15 * math.sin(self.angle) + 3 * self.torque - self.damping * self.speed
            self.speed = min(max(self.speed + acceleration * TIME_STEP, -8), 8)
            self.angle += self.speed * TIME_STEP
            self.time += TIME_STEP

    def drive(self, torque: float) -> None:
        self.catch_up()
        self.torque, self.commanded_at = min(max(torque, -2), 2), self.time

    def brake(self) -> None:
        """Returns once it hangs still."""
        self.drive(0.0)
        self.damping = BRAKE_DAMPING
        while math.cos(self.angle) > -0.999 or abs(self.speed) > 0.1:
            time.sleep(PERIOD)
            self.catch_up()
        self.damping = 0.0


def main() -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        print(server.getsockname()[1], flush=True)
        server.settimeout(60)
        connection, _ = server.accept()
    pendulum = Pendulum()
    with connection, connection.makefile("rw") as link:
        for line in link:
            request = json.loads(line)
            if "brake" in request:
                pendulum.brake()
            else:
                pendulum.drive(request["torque"])
            time.sleep(PERIOD - time.monotonic() % PERIOD)  # The encoder is read on a fixed clock.
            pendulum.catch_up()
            reading = {"angle": pendulum.angle + random.gauss(0, 0.002), "speed": pendulum.speed}
            time.sleep(random.uniform(0, JITTER))
            print(json.dumps(reading), file=link, flush=True)


if __name__ == "__main__":
    main()

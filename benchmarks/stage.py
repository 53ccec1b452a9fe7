"""A budget of CPU time for Stable-Baselines3."""

import time

from stable_baselines3.common.callbacks import BaseCallback


class Stage(BaseCallback):
    """Ends training after some CPU seconds."""

    def begin(self, seconds):
        self.began, self.seconds = time.process_time(), seconds
        return self

    def left(self):
        return 1 - (time.process_time() - self.began) / self.seconds

    def _on_step(self):
        return self.left() > 0

"""Compiled steps without and with gradient norms, in turns, by CPU time: diagnostics.py [OVERRIDES]"""

import sys
from unittest import mock

import torch
from kernel import compiled_training, race

from rl_lab.core import optim


def main(*overrides):
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    with mock.patch.object(optim, "joint_norm", lambda _: torch.zeros(())):
        plain = compiled_training(overrides)
    print(f"Without and with: {race(plain, compiled_training(overrides))}")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Networks with a layer that acts otherwise in training."""

import torch
from torch import nn

from rl_lab.models.critics import QCritic, ValueCritic
from rl_lab.models.dynamics import Dynamics
from rl_lab.models.encoders import SharedEncoder
from rl_lab.models.policies import GreedyPolicy, TanhPolicy

calls = set()
"""Of each call: the network, whether it was in training mode, and whether its weights got a gradient."""


class Moody:
    """Puts batch norm and dropout before a network's first layer."""

    def __init__(self, *arguments, **settings):
        super().__init__(*arguments, **settings)
        self.before = nn.Sequential(nn.BatchNorm1d(self.layers[0].weight.shape[-2]), nn.Dropout(0.2))

    def mlp(self, x, members=None):
        learns = torch.is_grad_enabled() and self.output.weight.requires_grad
        calls.add((type(self).__name__, self.before.training, learns))
        return super().mlp(self.before(x.reshape(-1, x.shape[-1])).view(x.shape), members)


class Policy(Moody, TanhPolicy):
    pass


class Greedy(Moody, GreedyPolicy):
    pass


class Critic(Moody, QCritic):
    pass


class Value(Moody, ValueCritic):
    pass


class Encoder(Moody, SharedEncoder):
    pass


class Model(Moody, Dynamics):
    pass

"""Small TorchRL environments whose behaviour is known."""

import torch
from tensordict import TensorDict
from torchrl.data import Categorical, Composite, OneHot, Unbounded
from torchrl.envs import EnvBase


class Nodes(EnvBase):
    """A locked batch of two. Shows one node of three, pays its action as reward, and never ends."""

    def __init__(self, column=False, nodes=3):
        super().__init__(batch_size=[2])
        self.nodes = nodes
        scalar = (2, 1) if column else (2,)
        self.observation_spec = Composite(node=OneHot(3, shape=(2, 3), dtype=torch.bool), shape=(2,))
        self.action_spec = Unbounded(shape=scalar)
        self.reward_spec = Unbounded(shape=(2, 1))
        self.column = column

    def _shown(self):
        return torch.eye(self.nodes, dtype=torch.bool)[torch.randint(3, (2,), generator=self.rng)]

    def _reset(self, tensordict):
        return TensorDict(node=self._shown(), batch_size=[2])

    def _step(self, tensordict):
        done = torch.zeros(2, 1, dtype=torch.bool)
        return TensorDict(node=self._shown(), reward=tensordict["action"].clone(), done=done, batch_size=[2])

    rng = None

    def _set_seed(self, seed):
        self.rng = torch.Generator().manual_seed(seed)


class Counters(EnvBase):
    """Two counters that end at 2 and at 3. The one-hot action's index is the reward."""

    def __init__(self, broken=False):
        super().__init__(batch_size=[2])
        inner = Composite(count=Unbounded(shape=(2, 1)), odd=Categorical(2, shape=(2,)), shape=(2,))
        self.observation_spec = Composite(inner=inner, shape=(2,))
        self.action_spec = OneHot(4, shape=(2, 4), dtype=torch.bool)
        self.reward_spec = Unbounded(shape=(2, 1))
        self.count = torch.zeros(2, 1)
        self.broken = broken

    def _shown(self):
        return TensorDict(
            inner={"count": self.count.clone(), "odd": self.count[:, 0].long() % 2}, batch_size=[2]
        )

    def _reset(self, tensordict):
        mask = tensordict.get("_reset", None) if tensordict is not None else None
        self.count[slice(None) if mask is None else mask] = 0
        return self._shown()

    def _step(self, tensordict):
        if self.broken:
            raise ValueError("a fault of the user's")
        self.count += 1
        reward = tensordict["action"].float().argmax(-1, keepdim=True).float()
        return self._shown().update({"reward": reward, "terminated": self.count >= torch.tensor([[2], [3]])})

    def _set_seed(self, seed):
        pass

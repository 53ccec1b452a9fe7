import pytest
import torch

from rl_lab.core.optim import Adam, Soap


def regression_error(kind, members=()):
    """Two inputs differ by a hundredth of their spread, and the target is that difference alone."""
    torch.manual_seed(0)
    shared, own = torch.randn(2, 256, 1)
    inputs = torch.cat([shared, shared + 0.01 * own], 1)
    weight = torch.nn.Parameter(torch.zeros(*members, 2, 1))
    optimizer = kind([("weight", weight)], 0.01)
    for _ in range(500):
        noise = 0.01 * torch.randn(256, 1)
        optimizer.minimize((inputs @ weight - 0.01 * own - noise).square().mean())
        if kind is Soap:
            optimizer.realign()
    return (weight.detach() - torch.tensor([[-1.0], [1.0]])).abs().max().item()


@pytest.mark.parametrize("members", [(), (2,)])
def test_it_finds_a_faint_direction_among_correlated_inputs_that_adam_misses(members):
    assert regression_error(Soap, members) < 0.25 < 0.5 < regression_error(Adam, members)


def test_until_it_is_realigned_it_is_pytorchs_adamw_that_spares_biases():
    ours, theirs = ([torch.nn.Parameter(torch.tensor([[1.0, -2], [0.5, 3]])) for _ in "wb"] for _ in range(2))
    soap = Soap(zip(("weight", "bias"), ours, strict=True), 0.1)
    groups = [{"params": theirs[:1], "weight_decay": 0.05}, {"params": theirs[1:], "weight_decay": 0}]
    reference = torch.optim.AdamW(groups, 0.1, betas=(0.9, 0.99))
    for _ in range(30):
        soap.minimize(torch.cat(ours).pow(4).sum())
        reference.zero_grad()
        torch.cat(theirs).pow(4).sum().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)


def test_a_gradient_along_a_diagonal_is_followed_as_one_direction():
    """Along it the gradient is √2. Its squares are 2, but for the first step's, which the turn makes 1."""
    weight = torch.nn.Parameter(torch.zeros(2, 1))
    soap = Soap([("weight", weight)], 1e-3)
    for _ in range(3):
        before = weight.detach().clone()
        soap.minimize(weight.sum())
        soap.realign()
    along = (weight.detach() - before).sum().item() / 2**0.5
    assert along == pytest.approx(-1e-3 * 2**0.5 / ((1 + 2 + 2) / 3) ** 0.5, rel=0.01)


def test_wide_layers_and_convolutions_keep_no_axes():
    shapes = {"wide.weight": (257, 2), "conv.weight": (4, 3, 8, 8), "bias": (2, 1, 4), "weight": (2, 256, 4)}
    soap = Soap([(name, torch.nn.Parameter(torch.zeros(shape))) for name, shape in shapes.items()], 0.1)
    assert [name for name in soap.state_dict() if name.startswith("axes")] == ["axes_3"]

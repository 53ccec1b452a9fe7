"""A setting of a feature that is switched off is refused, or said to have no effect."""

import pytest
from lab_kit import resolved, tiny

import rl_lab
from rl_lab.app.runs.schema import plan
from rl_lab.app.runs.unused import refuse_unused
from rl_lab.core.errors import UserError


def check(*overrides):
    config = resolved(*overrides)
    refuse_unused(plan(config), config)


@pytest.mark.parametrize(
    ("off", "setting", "way_out"),
    [
        ("algorithm=sac", "prioritized.alpha=0.9", "algorithm.prioritized.enabled=true"),
        ("algorithm=dyna", "hindsight.share=0.5", "algorithm.hindsight.enabled=true"),
        ("algorithm=dyna", "init_lr_fraction=0.5", "init=RUN"),
        ("algorithm=dyna model/dynamics=mlp", "rollout.max_disagreement=3", "model/dynamics=ensemble"),
        ("algorithm=ddpg", "target_noise_clip=0.3", "algorithm.target_noise=0.2"),
        ("algorithm.tune_temperature=false", "target_entropy=-3", "algorithm.tune_temperature=true"),
        ("algorithm.target_entropy=-3", "entropy_per_action=-2", "algorithm.target_entropy=auto"),
        ("algorithm=auto_sac", "quantile_threshold=5", "model.critic.quantiles=16"),
        ("model.critic.members=1", "pessimism=0.5", "model.critic.members=2"),
    ],
)
def test_it_is_refused_with_a_way_out_that_works(off, setting, way_out):
    check(*off.split())
    with pytest.raises(UserError, match=f"algorithm.{setting}: no effect.* {way_out}, or remove"):
        check(*off.split(), f"algorithm.{setting}")
    check(*off.split(), f"algorithm.{setting}", way_out)


@pytest.mark.parametrize(
    ("off", "setting"),
    [
        ("algorithm.real_ratio=1", "rollout.length=3"),
        ("algorithm.updates_per_step=0", "critic_lr=0.5"),
        ("steps=0 data.path=log.csv", "warmup_steps=7"),
    ],
)
def test_a_control_may_keep_its_settings_and_is_told_so(off, setting, caplog):
    check("algorithm=dyna", *off.split())
    assert not caplog.text
    check("algorithm=dyna", *off.split(), f"algorithm.{setting}")
    assert f"algorithm.{setting}: no effect" in caplog.text


def test_no_run_begins_with_one(here):
    with pytest.raises(UserError, match=r"prioritized\.alpha=0\.9"):
        rl_lab.train(tiny("algorithm.prioritized.alpha=0.9"))
    with pytest.raises(UserError, match=r"fixed_std=0\.3: this env's actions are discrete"):
        rl_lab.train(
            tiny("model.policy.std=fixed", "model.policy.fixed_std=0.3", algorithm="ppo", env="cartpole")
        )
    assert not list(here.iterdir())

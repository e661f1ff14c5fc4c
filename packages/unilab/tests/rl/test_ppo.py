from dataclasses import replace
from math import exp, log

import pytest
import torch
from torch import nn
from toy_envs import Target, learner_of

from unilab.rl.algos.ppo import PpoCfg
from unilab.rl.networks import LOG_STD_RANGE, Normalizer, gaussian_kl, gaussian_log_prob
from unilab.rl.optimizer import Adam
from unilab.rl.returns import generalized_advantages


def weights(learner):
    return nn.utils.parameters_to_vector(
        [*learner.actor.parameters(), *learner.critic.parameters()]
    )


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        # deltas: 1 + 0.5 * 4 - 2 = 1 and 1 + 0.5 * 8 - 3 = 2; gamma * lam = 0.25
        (None, [1.5, 2]),
        ("truncated", [1, 2]),  # it bootstraps from the final observation's 4, not the next one's 3
        ("terminated", [-1, 2]),
        ("invalid", [0, 2]),
    ],
)
def test_pitfall_3_advantages_worked_by_hand(ending, expected):
    def column(*values):
        return torch.tensor(values)[:, None]

    terminated = column(ending == "terminated", False)
    truncated = column(ending in ("truncated", "invalid"), False)
    valid = column(ending != "invalid", True)
    advantages = generalized_advantages(
        column(1.0, 1.0), column(2.0, 3.0), column(4.0, 8.0), terminated, truncated, valid, 0.5, 0.5
    )
    assert advantages[:, 0].tolist() == expected


def test_gaussian_formulas_agree_with_torch():
    a, b, c, d, action = torch.randn(5, 7, 3, generator=torch.Generator().manual_seed(0))
    old, new = torch.distributions.Normal(a, b.exp()), torch.distributions.Normal(c, d.exp())
    ratio = gaussian_log_prob(action, c, d) - gaussian_log_prob(action, a, b)
    assert torch.allclose(ratio, (new.log_prob(action) - old.log_prob(action)).sum(1), rtol=1e-4)
    assert torch.allclose(
        gaussian_kl(a, b, c, d), torch.distributions.kl_divergence(old, new).sum(1), rtol=1e-4
    )


def test_the_normalizer_has_the_moments_of_all_that_it_saw():
    data = (
        torch.randn(1000, 3, generator=torch.Generator().manual_seed(0)) * 5
        + torch.arange(1000)[:, None]
    )
    normalizer = Normalizer(3)
    # No batch strays ten deviations from those before it, so none is clipped.
    for batch in [*data.split([400, 250, 350]), torch.full((5, 3), torch.nan)]:
        normalizer.update(batch)
    assert normalizer.count == 1000
    assert torch.allclose(
        normalizer(data), (data - data.mean(0)) / (data.std(0, correction=0) + 0.01), atol=1e-4
    )


def test_an_outlier_does_not_blind_the_normalizer():
    normalizer, batch = (
        Normalizer(1),
        torch.randn(1000, 1, generator=torch.Generator().manual_seed(0)),
    )
    normalizer.update(batch)
    batch[0] = 1e6
    normalizer.update(batch)
    assert normalizer.var < 1.2 and normalizer(batch).max() == 10


def test_adam_agrees_with_torchs():
    torch.manual_seed(0)
    ours, theirs, data = nn.Linear(3, 2), nn.Linear(3, 2), torch.randn(20, 8, 3)
    theirs.load_state_dict(ours.state_dict())
    optimizer, reference = (
        Adam(ours.parameters(), 0.05, 1.0),
        torch.optim.Adam(theirs.parameters(), 0.05),
    )
    for batch in data:
        optimizer.minimize(ours(batch).square().sum())
        optimizer.minimize(ours(batch).sum() * torch.nan)  # which must leave no trace
        reference.zero_grad()
        theirs(batch).square().sum().backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        reference.step()
    assert torch.allclose(ours.weight, theirs.weight, atol=1e-5) and optimizer.skipped == 20


def test_ppo_learns_a_known_optimum():
    env = Target()
    learner = learner_of(PpoCfg(actor_hidden=(16,), critic_hidden=(16,), horizon=8), env)
    for iteration in range(40):
        learner.iterate(iteration / 40)
    seen = env.observations["actor"]
    assert (learner.actor(seen) - seen).abs().mean() < 0.06


def test_an_update_that_strays_is_pulled_back():
    def final_kl(target_kl):
        cfg = PpoCfg(learning_rate=0.003, clip=100, epochs=20, target_kl=target_kl)
        return learner_of(cfg, Target()).iterate(0.0)["kl"]

    assert final_kl(None) > 0.5 and final_kl(0.02) < 0.06


def test_pitfall_18_a_non_finite_update_is_skipped_and_counted():
    learner = learner_of(PpoCfg(epochs=2, minibatches=3), Target())
    rollout, before = learner.collect(), weights(learner)
    rollout.rewards[0, 0] = torch.inf
    assert learner.update(rollout, 0.0)["skipped_updates"] == 6
    assert torch.equal(weights(learner), before)
    assert learner.iterate(0.0)["skipped_updates"] == 6 and not torch.equal(
        weights(learner), before
    )


@pytest.mark.parametrize("bound", LOG_STD_RANGE)
def test_pitfall_18_the_log_std_is_bounded(bound):
    settings = {"entropy_weight": 100 * (bound > 0), "learning_rate": 0.003, "target_kl": None}
    learner = learner_of(
        PpoCfg(initial_std=exp(bound) * (0.99 if bound > 0 else 1.01), **settings), Target()
    )
    learner.actor.log_std.data[0] = bound + 5 * (1 if bound > 0 else -1)
    learner.iterate(0.0)
    assert (
        log(0.01) - 1e-6
        <= learner.actor.log_std.min()
        <= learner.actor.log_std.max()
        <= log(2) + 1e-6
    )


def test_pitfall_4_an_invalid_sample_teaches_nothing():
    results = []
    for poison in (0.0, torch.nan):
        learner = learner_of(PpoCfg(), Target())
        rollout = learner.collect()
        valid = torch.arange(64).expand_as(rollout.valid) != 5
        rollout.actions[:, 5] += poison
        rollout.rewards[:, 5] += poison
        learner.update(replace(rollout, valid=valid), 0.0)
        results.append(weights(learner))
    assert torch.equal(*results) and learner.optimizer.skipped == 0


def test_the_rate_follows_the_kl():
    def rate_after(target_kl):
        learner = learner_of(PpoCfg(target_kl=target_kl), Target())
        return float(learner.iterate(0.0)["learning_rate"])

    assert [rate_after(1e-7), rate_after(10.0)] == pytest.approx([1e-3 / 1.5, 1e-3 * 1.5])

"""The maths of APPO and SAC, against values worked by hand or by another route."""

from dataclasses import replace
from math import log

import pytest
import torch
from torch import distributions, nn
from toy_envs import Target, gaussian_actor, learner_of, squashed_actor

from unilab.rl.algos.appo import AppoCfg, as_rollout
from unilab.rl.algos.sac import SacCfg
from unilab.rl.distributional import Critics, Support, project
from unilab.rl.networks import LOG_STD_RANGE
from unilab.rl.optimizer import Adam
from unilab.rl.ranks import ALONE
from unilab.rl.returns import generalized_advantages
from unilab.rl.runtime.replay import Batch, Replay
from unilab.rl.runtime.ring import RowLayout

CPU = torch.device("cpu")
SMALL = {"actor_hidden": (32,), "critic_hidden": (32, 32)}


def seeded():
    return torch.Generator().manual_seed(0)


def test_vtrace_worked_by_hand():
    # deltas: 1 + 0.5 * 3 - 2 = 0.5 and 1 + 0.5 * 8 - 3 = 2; ratios 0.5 and 0.25; lam = 1
    # v1 - V1 = 0.25 * 2 = 0.5, and v0 - V0 = 0.5 * 0.5 + 0.5 * 0.5 * 0.5 = 0.375
    rewards, values, finals, ratios = torch.tensor([[1, 1], [2, 3], [3, 8], [0.5, 0.25]])[..., None]
    no = torch.zeros(2, 1, dtype=torch.bool)
    advantages = generalized_advantages(rewards, values, finals, no, no, ratios, 0.5, 1.0)
    assert advantages[:, 0].tolist() == [0.375, 0.5]


def test_appo_gives_each_step_its_probability_ratio():
    actor, layout = gaussian_actor((1, 1), "elu", seeded(), std=1.0), RowLayout(1, 1, 1)
    steps = layout.split(torch.zeros(1, 64, layout.width))
    with torch.no_grad():
        actions, log_probs = actor.sample(steps.actor_observations, seeded())
        steps.actions.copy_(actions)
        steps.log_probs.copy_(log_probs)
        assert torch.allclose(as_rollout(steps, actor).ratios, torch.ones(1, 64))
        actor.layers[-1].bias.fill_(1)  # N(a; 1, 1) / N(a; 0, 1) = exp(a - 1/2)
    expected = (actions[..., 0] - 0.5).exp().clamp(max=5)
    assert torch.allclose(as_rollout(steps, actor).ratios, expected, atol=1e-6)
    assert 0 < (expected == 5).sum() < 64


def test_appos_returns_clip_the_ratio_at_one_and_its_gradient_does_not():
    learner, layout = learner_of(AppoCfg(**SMALL)), RowLayout(2, 3, 2)
    learner.critic.layers[-1].weight.data.zero_()
    steps = layout.split(torch.zeros(1, 2, layout.width))
    steps.rewards.copy_(torch.tensor([6.0, 1.0]))
    steps.valid.fill_(1)
    rollout = replace(as_rollout(steps, learner.actor), ratios=torch.tensor([[0.5, 2.0]]))
    *_, advantages, targets, _ = learner._prepare(rollout)
    assert targets.tolist() == [0.5 * 6, 1 * 1]
    # The weighted mean reward is 5 / 2.5 = 2. That leaves 0.5 * (6 - 2) and 2 * (1 - 2), scaled.
    assert advantages.tolist() == pytest.approx([1, -1])


@pytest.mark.parametrize(
    ("reward", "discount", "expected"),
    [
        (0.0, 1.0, [0.5, 0.0, 0.5]),
        (0.25, 0.5, [0.375, 0.5, 0.125]),  # the atoms 0 and 2 move to 0.25 and 1.25
        (1.0, 0.0, [0.0, 1.0, 0.0]),
        (1.5, 1.0, [0.0, 0.25, 0.75]),
        (-9.0, 1.0, [1.0, 0.0, 0.0]),
    ],
)
def test_the_projection_worked_by_hand(reward, discount, expected):
    for shift in (0.0, -1.0):  # the same with all values one lower
        rewards, atoms = torch.tensor([reward + shift * (1 - discount)]), torch.arange(3.0) + shift
        result = project(torch.tensor([[0.5, 0, 0.5]]), rewards, torch.tensor([discount]), atoms)
        assert result[0].tolist() == pytest.approx(expected)


def test_the_atoms_only_ever_widen():
    support = Support(3)
    for returns in ([1.0, 5.0], [-10.0, 2.0], [torch.nan]):
        support.widen(torch.tensor(returns), ALONE)
    assert support.atoms.tolist() == pytest.approx([-12, -3, 6])


def test_the_squashed_log_probability_agrees_with_torchs():
    actor = squashed_actor((3, 8, 2), "silu", seeded(), std=0.9, limit=3.0)
    actor.layers[-1].weight.data.zero_()
    actor.layers[-1].bias.data[:2] = means = torch.tensor([0.4, -1.0])
    actions, log_probs = actor.sample(torch.zeros(50, 3), seeded())
    squash = distributions.TanhTransform()
    reference = distributions.TransformedDistribution(distributions.Normal(means, 0.3), squash)
    assert torch.allclose(log_probs, reference.log_prob(actions / 3).sum(1), atol=1e-3)
    assert torch.allclose(actor(torch.zeros(3)), 3 * means.tanh())


@pytest.mark.parametrize("bound", LOG_STD_RANGE)
def test_pitfall_18_sacs_log_std_is_bounded(bound):
    actor = squashed_actor((1, 1), "silu", seeded(), std=0.5, limit=1.0)
    actor.layers[-1].bias.data[1] = 1e6 * bound
    actions, _ = actor.sample(torch.zeros(4000, 1), seeded())
    assert actions.atanh().abs().median().log().item() == pytest.approx(
        bound + log(0.6745), abs=0.1
    )


def test_critics_run_as_one_are_separate_networks():
    critics, inputs = Critics(2, (3, 8, 5), "silu", seeded()), torch.randn(4, 3, generator=seeded())
    for index, logits in enumerate(critics(inputs)):
        hidden = nn.LayerNorm(8)(inputs @ critics.weights[0][index])
        assert torch.allclose(logits, nn.SiLU()(hidden) @ critics.weights[1][index], atol=1e-6)


def test_adamw_agrees_with_torchs():
    ours, theirs = nn.Parameter(torch.ones(3)), nn.Parameter(torch.ones(3))
    optimizer = Adam([ours], 0.1, betas=(0.9, 0.95), weight_decay=0.5)
    reference = torch.optim.AdamW([theirs], 0.1, (0.9, 0.95), weight_decay=0.5)
    for wanted in torch.randn(10, 3, generator=seeded()):
        optimizer.minimize((ours - wanted).square().sum())
        reference.zero_grad()
        (theirs - wanted).square().sum().backward()
        reference.step()
    assert torch.allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        # Steps 0, 1 and 2 pay 1, 2 and 4, and end in 10, 11 and 12; gamma is 0.5.
        (None, (3, 0.125, 12)),
        ("truncated", (2, 0.25, 11)),  # at step 1: it bootstraps from that step's final observation
        ("terminated", (2, 0, 11)),
        ("invalid", (1, 0.5, 10)),
    ],
)
def test_pitfall_3_n_step_transitions_worked_by_hand(ending, expected):
    layout = RowLayout(1, 1, 1)
    rows = torch.zeros(3, 1, layout.width)
    steps = layout.split(rows)
    steps.rewards[:, 0] = torch.tensor([1, torch.nan if ending == "invalid" else 2, 4])
    for finals in (steps.final_actor_observations, steps.final_critic_observations):
        finals[:, 0, 0] = torch.tensor([10, 11, 12])
    steps.terminated[1], steps.truncated[1] = ending == "terminated", ending == "truncated"
    steps.valid[:, 0] = torch.tensor([1, ending != "invalid", 1])
    replay = Replay(layout, 8, 1, 0.5, 3, CPU)
    for row in rows:  # one at a time, so that the transition spans three additions
        replay.add(row[None])
    batch = replay.sample(1, seeded())
    assert replay.steps_added == 1 and batch.valid == 1
    assert (batch.rewards, batch.discounts, batch.final_critic_observations) == expected
    assert batch.final_actor_observations == expected[2]


def test_the_replay_buffer_keeps_the_newest_steps_and_blanks_invalid_ones():
    layout = RowLayout(1, 1, 1)
    rows = torch.ones(7, 2, layout.width)
    steps = layout.split(rows)
    steps.actions[:, 0, 0] = torch.arange(1, 8)
    steps.actions[:, 1], steps.valid[:, 1] = torch.nan, 0
    replay = Replay(layout, 4, 2, 0.9, 1, CPU)
    replay.add(rows)
    assert set(replay.sample(200, seeded()).actions[:, 0].tolist()) == {0, 4, 5, 6, 7}


def test_sacs_target_worked_by_hand():
    sac = learner_of(SacCfg(atoms=5, initial_temperature=0.5))
    sac.support.bounds.copy_(torch.tensor([0.0, 4.0]))
    sac.targets.weights[-1].zero_()
    sac.targets.biases[-1][0, 0, 1] = sac.targets.biases[-1][1, 0, 3] = 50  # they say 1 and 3
    sac.actor.sample = lambda seen, rng: (torch.zeros(1, 2), torch.tensor([-2.0]))
    seen, known, one = torch.zeros(1, 2), torch.zeros(1, 3), torch.ones(1)
    wanted = sac.target_distribution(Batch(seen, known, seen, known, seen, one, one / 2, one))
    # 1 + 0.5 * (1 + 0.5 * 2) = 2, and 1 + 0.5 * (3 + 0.5 * 2) = 3
    assert wanted[0].tolist() == pytest.approx([0, 0, 0.5, 0.5, 0], abs=1e-6)


def test_sacs_targets_move_by_tau_and_its_temperature_towards_the_entropy():
    for target_entropy, direction in ((-5.0, -1), (0.69, 1)):
        sac = learner_of(SacCfg(**SMALL, target_entropy=target_entropy, tau=0.25))
        sac.iterate(0.0)
        batch, before = sac.replay.sample(64, seeded()), sac.targets.weights[0].clone()
        sac.update_critics(batch)
        assert not torch.equal(sac.targets.weights[0], before)
        assert torch.allclose(sac.targets.weights[0], 0.75 * before + 0.25 * sac.critics.weights[0])
        sac.update_actor(batch)
        assert direction * (sac.temperature - sac.cfg.initial_temperature) > 1e-6


def test_pitfall_18_sac_skips_and_counts_a_non_finite_update():
    sac = learner_of(SacCfg(**SMALL))
    sac.iterate(0.0)
    batch, before = sac.replay.sample(8, seeded()), sac.critics.weights[0].clone()
    batch.rewards[0] = torch.nan
    sac.update_critics(batch)
    assert sac.skipped_updates == 1 and torch.equal(sac.critics.weights[0], before)


@pytest.mark.parametrize(
    ("cfg", "iterations"),
    [
        (AppoCfg(**SMALL, horizon=8), 40),
        (
            SacCfg(
                **SMALL, batch_size=64, warmup_steps=4, actor_every=1, atoms=21, learning_rate=0.01
            ),
            40,
        ),
    ],
)
def test_each_learns_a_known_optimum(cfg, iterations):
    env = Target()
    learner = learner_of(cfg, env)
    for iteration in range(iterations):
        learner.iterate(iteration / iterations)
    seen = env.observations["actor"]
    assert (learner.actor(seen) - seen).abs().mean() < 0.1  # it starts at 0.5

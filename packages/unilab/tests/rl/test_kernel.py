"""Each function of each build of the kernel, against its twin in torch."""

import os

import pytest
import torch
from torch import nn
from toy_envs import Target, learner_of

from unilab.base import rotations
from unilab.base.errors import ConfigError
from unilab.base.kernel import kernel, runnable_builds
from unilab.base.tensors import assign, closeness, squares
from unilab.rl.algos.ppo import PpoCfg, Samples
from unilab.rl.networks import Normalizer, gaussian_log_prob, infer, kernel_spec
from unilab.rl.optimizer import Adam, Muon, orthogonalized
from unilab.rl.symmetry import Mirror

BUILDS = [os.environ["UNILAB_KERNEL"]] if "UNILAB_KERNEL" in os.environ else runnable_builds()
pytestmark = pytest.mark.parametrize("build", BUILDS)


@pytest.fixture
def use(monkeypatch):
    def choose(build):
        monkeypatch.setenv("UNILAB_KERNEL", build)
        kernel.cache_clear()
        torch.manual_seed(0)

    yield choose
    kernel.cache_clear()


@pytest.fixture
def same(use, build):
    def check(compute, tolerance=1e-5):
        use("none")
        expected = compute()
        use(build)
        torch.testing.assert_close(compute(), expected, atol=tolerance, rtol=1e-4, equal_nan=True)

    return check


def samples_for(learner, count):
    seen, means = torch.randn(count, 2), torch.randn(count, 2) * 0.3
    actions, weights = means + torch.randn(count, 2) * 0.6, (torch.rand(count) < 0.9).float()
    log_probs = gaussian_log_prob(actions, means, learner.actor.log_std.detach())
    rest = torch.randn(count) * weights, torch.randn(count), weights
    return Samples(seen, torch.randn(count, 3), actions, means, log_probs, *rest)


@pytest.mark.parametrize(
    ("activation", "hidden", "count", "target_kl"),
    [
        ("silu", (64, 64), 1000, None),
        ("elu", (33, 7, 130), 49, 0.001),  # beyond the wall
        ("tanh", (1,), 1, 10.0),
        ("relu", (), 200, 0.001),
        ("relu", (16, 300), 4000, None),
    ],
)
def test_ppos_gradient_is_autograds_on_any_number_of_threads(
    build, use, activation, hidden, count, target_kl
):
    use(build)
    sizes = {"actor_hidden": hidden, "critic_hidden": hidden[::-1]}
    learner = learner_of(PpoCfg(activation=activation, target_kl=target_kl, **sizes), Target())
    samples, chosen = samples_for(learner, 2 * count), torch.randperm(2 * count)[:count]
    old_log_std = learner.actor.log_std.detach().clone()
    learner.optimizer.flat += 0.05 * torch.randn_like(learner.optimizer.flat)
    batch = Samples(*(column[chosen] for column in samples))
    loss, parts = learner._loss(batch, old_log_std, learner._means(batch, chosen))
    parameters = [*learner.actor.parameters(), *learner.critic.parameters()]
    expected = nn.utils.parameters_to_vector(torch.autograd.grad(loss, parameters))
    specs = [kernel_spec(learner.actor), kernel_spec(learner.critic)]
    one, many = (learner._gradient(specs, samples, chosen, old_log_std, n) for n in (1, 5))
    assert (one[0][:-1] - expected).abs().max() < 2e-5 * expected.abs().max()
    torch.testing.assert_close(one[1], parts, atol=1e-5, rtol=1e-4)
    assert torch.equal(one[0], many[0])


@torch.no_grad()
def test_a_network_and_its_normalizer(same):
    def compute():
        critic, seen = learner_of(PpoCfg()).critic, torch.randn(3, 500, 6)[..., ::2] * 3 + 100
        critic.normalizer.update(seen[0])
        seen[1, 0], seen[2, 0] = 1e6, torch.nan
        critic.normalizer.update(seen[1])
        critic.normalizer.update(seen[2])
        return [infer(critic, x, 3) for x in (seen, seen[0, 0], seen[:0])], critic.normalizer.var

    same(compute, 1e-4)


@pytest.mark.parametrize("kind", ["adam", "muon", "tied"])
def test_the_optimizers(same, kind):
    def compute():
        layers = nn.Sequential(nn.Linear(5, 37), nn.Linear(37, 20), nn.Linear(20, 1))
        optimizer = Muon(layers.parameters(), [layers[0].weight, layers[1].weight], 0.01, 1.0)
        if kind != "muon":
            optimizer = Adam(layers.parameters(), 0.01, 1.0, weight_decay=0.1)
        if kind == "tied":
            pairs = Mirror.in_pairs(len(optimizer.flat))
            optimizer.mirror = Mirror(pairs.sources, -pairs.signs)
        for loss in (1.0, 1.0, torch.nan, 1.0):
            optimizer.step(torch.cat([torch.randn_like(optimizer.flat), torch.tensor([loss])]), 2)
        return optimizer.flat, optimizer.state_dict()

    same(compute)


def test_muon_evens_out_the_singular_values(build, use):
    use(build)
    values = torch.linalg.svdvals(orthogonalized(torch.randn(40, 12) * torch.logspace(0, -1, 12)))
    assert values.min() > 0.65 and values.max() < 1.25


@pytest.mark.parametrize("batch", [(), (0,), (37,), (5, 3)])
def test_rotations(same, batch):
    def compute():
        quats = nn.functional.normalize(torch.randn(2, *batch, 8)[..., ::2], dim=-1)
        matrix, vector = rotations.quat_to_matrix(quats[0]), torch.randn(*batch, 5)[..., 1:4]
        turned = rotations.rotate(matrix.mT, vector), rotations.rotate_back(matrix, vector)
        return rotations.quat_mul(*quats), matrix, turned, rotations.quat_from_euler(vector)

    same(compute)


def test_rows_of_any_strides(same):
    def compute():
        a, b, mask = torch.randn(19, 7), torch.randn(7, 19).T, torch.rand(19) < 0.5
        b[3] = torch.nan
        assign(a[:, 1:4], mask, b[:, ::3])
        assign(a[:, 0], ~mask, 2)
        assign(a[:, 1:], mask, a[:, :-1])
        assign(a[:, 4:], mask, b[0, :3])
        return a, squares(a), squares(a[:, :1], b[:, 2:3]), closeness(a, b, 3), squares(a, b[:1])

    same(compute)


@pytest.mark.parametrize("task", ["go2_rough", "g1_track"])
def test_whole_steps_with_terrain_clips_histories_and_resets(same, make, task):
    def compute():
        extras = "env.observations.actor.terms.last_action={history:3,clip:[-0.3,0.2],scale:2}"
        env = make(task, extras, "env.episode_length_s=0.04", envs=24)
        return [vars(env.step(torch.randn(24, env.action_dim) / 4)) for _ in range(3)]

    same(compute, 5e-3)


def test_a_build_that_does_not_exist_is_refused_by_name(build, use):
    use("sse9")
    with pytest.raises(ConfigError, match=r"UNILAB_KERNEL=sse9.*none"):
        Normalizer(1).update(torch.zeros(2, 1))

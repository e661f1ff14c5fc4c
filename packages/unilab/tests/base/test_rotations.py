from math import pi, sqrt

import pytest
import torch

from unilab.base import rotations as r


@pytest.fixture
def quats():
    raw = torch.randn(2, 100, 4, generator=torch.Generator().manual_seed(0))
    return raw / raw.norm(dim=-1, keepdim=True)


def test_a_quarter_turn_about_z_takes_x_to_y():
    quat = r.quat_from_euler(torch.tensor([0, 0, pi / 2]))
    assert quat.tolist() == pytest.approx([sqrt(0.5), 0, 0, sqrt(0.5)])
    assert r.rotate(r.quat_to_matrix(quat), torch.tensor([1.0, 0, 0])).tolist() == pytest.approx(
        [0, 1, 0], abs=1e-6
    )


def test_products_of_quaternions_are_products_of_matrices(quats):
    a, b = quats
    assert torch.allclose(
        r.quat_to_matrix(r.quat_mul(a, b)), r.quat_to_matrix(a) @ r.quat_to_matrix(b), atol=1e-5
    )
    assert torch.allclose(r.quat_to_matrix(r.quat_conjugate(a)), r.quat_to_matrix(a).mT, atol=1e-6)


def test_a_rotation_vector_is_the_matrix_logarithm(quats):
    vector = r.quat_to_rotation_vector(quats[0])
    skew = torch.linalg.cross(torch.eye(3).expand(100, 3, 3), vector[:, None].expand(100, 3, 3))
    assert vector.norm(dim=1).max() <= pi
    assert torch.allclose(torch.linalg.matrix_exp(skew), r.quat_to_matrix(quats[0]), atol=1e-5)
    assert torch.allclose(
        (r.quat_from_rotation_vector(vector) * quats[0]).sum(1).abs(), torch.ones(())
    )


def test_no_rotation_is_no_special_case():
    identity = r.quat_from_rotation_vector(torch.zeros(3))
    assert identity.tolist() == [1, 0, 0, 0] and r.quat_to_rotation_vector(identity).tolist() == [
        0,
        0,
        0,
    ]

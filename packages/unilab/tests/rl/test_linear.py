import pytest
import torch

from unilab.rl import linear


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN here")
@pytest.mark.parametrize("shape", [(33, 20), (3, 11, 20)])
def test_onednn_gives_torchs_values_and_gradients(shape, monkeypatch):
    monkeypatch.setattr(linear, "_WORTHWHILE", 0)
    torch.manual_seed(0)
    layer, results = linear.Linear(10, 7), {}
    wide, weights = torch.randn(shape, requires_grad=True), torch.randn(7)
    for chosen in (False, True):
        monkeypatch.setattr(linear, "_ONEDNN_IS_FASTER", chosen)
        with torch.profiler.profile() as profile:
            output = layer(wide[..., ::2])
        assert any("mkldnn" in event.name for event in profile.events()) == chosen
        loss = (output.sin() * weights).sum()
        results[chosen] = (output, *torch.autograd.grad(loss, [wide, *layer.parameters()]))
    torch.testing.assert_close(results[True], results[False])

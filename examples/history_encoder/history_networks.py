"""An actor that infers what it cannot measure, such as its speed, from its last observations."""

import torch
from torch import Tensor, nn


class HistoryEncoder(nn.Module):
    """Convolves the group `history` over time, and acts on that code and on the group `actor`.

    `inputs` has the size of each group. A term with a history gives its steps oldest first, and
    the terms follow each other, so `sizes` says how wide each is.
    """

    def __init__(
        self, inputs: dict[str, int], outputs: int, sizes: list[int], code: int = 16
    ) -> None:
        super().__init__()
        self.steps = inputs["history"] // sum(sizes)
        self.spans = [size * self.steps for size in sizes]
        self.encoder = nn.Sequential(
            nn.Conv1d(sum(sizes), 16, kernel_size=3, stride=2),
            nn.SiLU(),
            nn.Flatten(),
            nn.Linear(16 * ((self.steps - 1) // 2), code),
        )
        self.hidden = nn.Sequential(
            nn.Linear(inputs["actor"] + code, 64), nn.SiLU(), nn.Linear(64, 64), nn.SiLU()
        )
        self.head = nn.Linear(64, outputs)
        with torch.no_grad():  # so that the first actions are near the default pose
            self.head.weight *= 0.01
            self.head.bias.zero_()

    def forward(self, observations: dict[str, Tensor]) -> Tensor:
        terms = observations["history"].split(self.spans, dim=1)
        by_step = torch.cat([term.unflatten(1, (self.steps, -1)) for term in terms], dim=2)
        code = self.encoder(by_step.transpose(1, 2))
        action: Tensor = self.head(self.hidden(torch.cat([observations["actor"], code], dim=1)))
        return action

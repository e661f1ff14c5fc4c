"""The ring of any shape, through two mappings of its memory, against a plain list."""

import os

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from unilab.base.step import Step
from unilab.rl.runtime.ring import Ring, RowLayout, nameless_file

CPU = torch.device("cpu")
sizes = st.integers(1, 4)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.tuples(sizes, sizes, sizes), sizes, st.integers(2, 7), st.data())
def test_every_step_is_read_as_it_was_written_wherever_the_ring_wraps(dims, envs, capacity, data):
    layout, file = RowLayout(*dims), nameless_file()
    learner, handle = Ring.create(layout, capacity, envs, CPU, file)
    collector, generator = Ring.open(handle, file), torch.Generator().manual_seed(0)
    os.close(file)

    def draw(*shape):
        return torch.rand(envs, *shape, generator=generator)

    def observe():
        return {"actor": draw(dims[0]), "critic": draw(dims[1])}

    collector.post_observations(0, seen := observe())
    written, taken = [], []
    for count in data.draw(st.lists(st.integers(1, capacity - 1), min_size=1, max_size=6)):
        first = len(written)
        for step in range(first, first + count):
            actions, log_probs, flags = draw(dims[2]), draw(), (draw(3) < 0.5).unbind(1)
            learner[step].actions.copy_(actions)
            learner[step].log_probs.copy_(log_probs)
            assert torch.equal(collector[step].actions, actions)
            collector.post_outcome(step, outcome := Step(observe(), observe(), draw(), *flags))
            observations = *seen.values(), *outcome.final_observations.values()
            written.append((*observations, actions, log_probs, outcome.reward, *flags))
            seen = outcome.observations
        taken += learner.copy_out(first, count, CPU)  # later steps must not change these
    for rows, columns in zip(taken, written, strict=True):
        for read, column in zip(layout.split(rows), columns, strict=True):
            assert torch.equal(read, column.float())

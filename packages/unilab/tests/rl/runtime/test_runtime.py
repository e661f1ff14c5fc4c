"""The ring, the server and a real collector process."""

import os
import pickle
import signal
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

import pytest
import torch
from toy_envs import Clock, gaussian_actor, process_id

from unilab.base.errors import ConfigError, ProcessError
from unilab.rl.runtime.process import Collector
from unilab.rl.runtime.server import ActionServer

HORIZON, LAG = 4, 2


@pytest.fixture
def start():
    """start() -> a collector of `Clock`, its server, and an actor whose action is its last bias"""
    with ExitStack() as stack:

        def start_collector(device="cpu", fault=None):
            collector = stack.enter_context(
                closing(Collector(partial(Clock, device, fault), process_id))
            )
            shape, pid = collector.ready()
            assert pid == collector.process.pid != os.getpid()
            actor = gaussian_actor((2, 2), "elu", torch.Generator(), std=0.01).to(device)
            actor.layers[-1].weight.data.zero_()
            shape = replace(shape, critic_groups=("critic",))
            server = ActionServer(collector, shape, actor, torch.Generator(device), HORIZON, LAG)
            return collector, server, actor

        yield start_collector


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda:0", marks=pytest.mark.cuda)])
def test_every_step_arrives_once_in_order_and_no_older_than_the_lag(device, start, monkeypatch):
    collector, server, actor = start(device)
    unpickled, loads = [], pickle.loads
    monkeypatch.setattr(pickle, "loads", lambda data: unpickled.append(data) or loads(data))
    for update in range(7):  # which wraps round the ring at several places
        rows = server.take()
        steps, first = server.layout.split(rows.cpu()), update * HORIZON
        numbers = torch.arange(first, first + HORIZON).float()[:, None].expand(-1, 64)
        assert rows.device == torch.device(device)
        assert torch.equal(steps.actor_observations[..., 1], numbers)
        assert torch.equal(steps.critic_observations[..., 2], numbers)
        assert torch.equal(steps.final_actor_observations[..., 0], numbers + 0.5)
        assert torch.equal(steps.final_critic_observations[..., 2], numbers + 0.5)
        assert torch.equal(steps.truncated, (numbers == 2).float())
        assert steps.valid.all() and not steps.terminated.any()
        assert torch.equal(steps.rewards, steps.actions[..., 0])  # the env got these very actions
        assert (steps.actions.round() == max(0, update - LAG)).all()
        assert collector.pop_log() == {"steps": first + HORIZON}

        # The "update": it lasts until the ring is full, and its half-done weights must not act.
        actor.layers[-1].bias.data.fill_(-100)
        full = first + HORIZON * (1 + LAG)
        collector.wait_for(lambda full=full: collector.posts > full)
        actor.layers[-1].bias.data.fill_(update + 1)
        server.publish()
    assert len(unpickled) == 7 + LAG  # the statistics of each rollout, and nothing for each step

    time.sleep(0.2)
    assert collector.state_dict() == {"steps": full}  # back-pressure has held it there


def test_pitfall_23_an_exception_arrives_with_its_traceback(start):
    _, server, _ = start(fault="raise")
    with pytest.raises(ProcessError, match=r"(?s)Traceback.*toy_envs\.py.*ZeroDivisionError"):
        for _ in range(2):
            server.take()


def test_a_mistake_in_the_config_stays_a_short_error(start):
    with pytest.raises(ConfigError, match=r"^no such thing$"):
        start(fault="config")


def test_warnings_reach_the_learners_log_and_a_kill_is_named(start, caplog):
    collector, server, _ = start(fault="warn")
    for _ in range(2):
        server.take()
    assert caplog.messages == ["100% odd"]
    collector.process.send_signal(signal.SIGKILL)
    with pytest.raises(ProcessError, match="signal 9"):
        for _ in range(LAG + 1):
            server.take()


def test_closing_ends_a_collector_that_hangs(start):
    collector, server, _ = start(fault="hang")
    server.take()
    collector.wait_for(lambda: collector.posts == 6)
    collector.close()
    assert collector.process.returncode is not None

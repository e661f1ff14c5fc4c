"""Weights & Biases, offline. Its addresses lead to a socket here, which must hear nothing."""

import json
import os
import select
import socket
import struct
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

OFFLINE = ("task=cartpole", "training.wandb.mode=offline", "training.run_dir=run")


@pytest.fixture
def wandb(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("WANDB_", "XDG_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        for name in ("WANDB_BASE_URL", "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.getsockname()[1]}")
        yield pytest.importorskip("wandb")
        assert not select.select([server], [], [], 0)[0]


def records(path):
    """A .wandb file is a LevelDB log of protobuf records: blocks of 32 KiB, in chunks."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, pieces = path.read_bytes(), 7, b""
    while at + 7 <= len(data):
        _, size, kind = struct.unpack_from("<IHB", data, at)
        pieces, at = pieces + data[at + 7 : at + 7 + size], at + 7 + size
        at += left if (left := -at % 32768) < 7 else 0
        if kind in (1, 4):  # whole, or the last of several
            yield Record.FromString(pieces)
            pieces = b""


def values(items):
    return {item.key or item.nested_key[0]: json.loads(item.value_json) for item in items}


def test_a_moved_and_resumed_run_is_one_wandb_run_that_stays_in_its_folder(cli, quick, wandb):
    code, output, errors = cli("train", *OFFLINE, *quick, "training.wandb.project=poles")
    assert code == 0 and "warning" not in errors.lower(), errors
    assert errors.count("W&B: offline, in") == 1 and "wandb" not in output
    Path("run").rename("moved")
    assert cli("resume", "moved", "training.max_env_steps=384")[0] == 0
    assert sorted(path.name for path in Path().iterdir()) == ["home", "moved"]
    assert not list(Path("home").rglob("*"))

    logged = [r for path in sorted(Path("moved/wandb").glob("*/*.wandb")) for r in records(path)]
    runs = {(r.run.project, r.run.run_id) for r in logged if r.HasField("run")}
    assert runs == {("poles", Path("moved/wandb/id").read_text())}
    history = [values(r.history.item) for r in logged if r.HasField("history")]
    lines = [json.loads(line) for line in Path("moved/metrics.jsonl").read_text().splitlines()]
    assert len(lines) == 6
    assert [(h["_step"], h["reward"]) for h in history] == [
        (line["env_steps"], line["reward"]) for line in lines
    ]
    summary = values(item for r in logged for item in r.summary.update)
    scores = json.loads(Path("moved/summary.json").read_text())["eval"]
    assert summary["eval/mean_return"] == scores["mean_return"]


def test_a_failed_login_falls_back_to_offline_and_a_fault_ends_no_training(
    cli, quick, wandb, monkeypatch
):
    modes = []

    def init(mode, **_):
        modes.append(mode)
        if mode != "offline":
            raise wandb.Error("no API key")
        return SimpleNamespace(offline=True)  # which cannot log

    monkeypatch.setattr(wandb, "init", init)
    code, _, errors = cli("train", *OFFLINE, *quick, "training.wandb={mode:online}")
    assert code == 0 and modes[:2] == ["online", "offline"] and Path("run/summary.json").exists()
    assert "no API key" in errors and "W&B has failed" in errors


def test_without_wandb_nothing_is_trained(cli, quick, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    code, _, errors = cli("train", *OFFLINE, *quick)
    assert code == 2 and 'pip install ".[wandb]"' in errors and not Path("run").exists()


def test_a_project_that_wandb_would_refuse_is_refused_first(cli):
    code, _, errors = cli("train", *OFFLINE, "training.wandb.project=a/b")
    assert code == 2 and "none of /" in errors and not Path("run").exists()

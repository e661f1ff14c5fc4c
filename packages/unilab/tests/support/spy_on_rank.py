"""`python spy_on_rank.py train ...` is `unilab train ...`, in a folder of this rank's own.

It then leaves the learner's state in `learner.pt`, which the command keeps of the first rank only.
"""

import gc
import os
import sys
from pathlib import Path

gc.set_threshold(100_000)  # as the command does

import torch  # noqa: E402

from unilab.__main__ import run  # noqa: E402
from unilab.training.trainer import Trainer  # noqa: E402

folder = Path(f"rank{os.environ['RANK']}")
folder.mkdir(exist_ok=True)
os.chdir(folder)
trainers, state_dict = [], Trainer.state_dict
Trainer.state_dict = lambda self: trainers.append(self) or state_dict(self)
if (code := run()) == 0:
    torch.save(trainers[-1].learner.state_dict(), "learner.pt")
sys.exit(code)

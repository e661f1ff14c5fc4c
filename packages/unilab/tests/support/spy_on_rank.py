"""`python spy_on_rank.py train ...` is `unilab train ...`, in a folder of this rank's own.

It then leaves the learner's state in `learner.pt`, which the command keeps of the first rank only.
"""

import os
import sys
from pathlib import Path

import torch

from unilab.cli.main import main
from unilab.training.trainer import Trainer

folder = Path(f"rank{os.environ['RANK']}")
folder.mkdir(exist_ok=True)
os.chdir(folder)
trainers, state_dict = [], Trainer.state_dict
Trainer.state_dict = lambda self: trainers.append(self) or state_dict(self)
if (code := main(sys.argv[1:])) == 0:
    torch.save(trainers[-1].learner.state_dict(), "learner.pt")
sys.exit(code)

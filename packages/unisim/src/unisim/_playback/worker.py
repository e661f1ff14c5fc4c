"""Answers a `Playback` over standard input and output, and ends when its parent does."""

import os
import pickle

import numpy as np

from unisim._playback.view import View, open_gl
from unisim.errors import SimError


def main() -> None:
    requests, answers = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a driver prints must not land among the answers

    def answer(value: object) -> None:
        pickle.dump(value, answers)
        answers.flush()

    plan, env_ids, width, height, camera = pickle.load(requests)
    variants = [int(plan.variants.assignment[env]) if plan.variants else None for env in env_ids]
    with open_gl(width, height):
        try:
            views = {v: View(plan, v, width, height, camera) for v in dict.fromkeys(variants)}
        except SimError as error:
            return answer(error)
        answer(list(dict.fromkeys(note for view in views.values() for note in view.notes)))
        while requests.peek(1):
            qpos, markers, mocap = pickle.load(requests)
            mocap = [None] * len(variants) if mocap is None else mocap
            envs = zip(variants, qpos, markers or [()] * len(variants), mocap, strict=True)
            answer(np.stack([views[variant].draw(*state) for variant, *state in envs]))
    return None


if __name__ == "__main__":
    main()

"""Finds the values at which the model follows a log best, and how well the log pins each down.

A random search gives the start. Levenberg-Marquardt goes on from there, with all the finite
differences of a step simulated at once. A weak prior keeps what the log does not show at the
file's value.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unilab.base.errors import ConfigError
from unilab.base.progress import progress_bar
from unilab.identification.log import Log
from unilab.identification.replay import MAX_DELAY_S, Replay
from unilab.identification.stand import Floats, Stand

QUANTITIES = ("armature", "friction", "damping", "strength")

_MOST_ROUNDS = 20
_DETERMINED_WITHIN = 0.25
_LEAST_NOISE = 1e-5
_OUTLIER = 3.0  # in standard deviations; a larger error counts only in proportion


@dataclass(frozen=True)
class Fit:
    """The first three are in the order of a candidate. `uncertainty` is two standard errors.

    The rest have a row for each bin of time that has readings, and a column for each joint.
    `before` is the model with its file's values and no delay.
    """

    values: Floats
    uncertainty: Floats
    determined: NDArray[np.bool_]
    seconds: float
    timestep_s: float
    times: Floats
    measured: Floats
    fitted: Floats
    before: Floats


def fit(stand: Stand, log: Log) -> Fit:
    count = len(log.drives)
    nominal = np.concatenate([*stand.values(log.joints), np.ones(count), [0.0]])
    usual = _usual_sizes(log)
    low = np.concatenate([np.zeros(3 * count), np.full(count, 0.1), [0.0]])
    high = np.concatenate([np.full(3 * count, np.inf), np.full(count, 10.0), [MAX_DELAY_S]])
    prior = np.concatenate([20 * usual[: 3 * count], np.ones(count), [MAX_DELAY_S]]) ** -2.0

    replay = Replay(stand, log, 2 * len(nominal) + 1)
    with replay.backend, progress_bar("Fitting", _MOST_ROUNDS, unit="rounds") as bar:
        values, before = _search(replay, nominal, usual)
        best: _Linearized | None = None
        caution = 1e-3
        for _ in range(_MOST_ROUNDS):
            steps = np.diag(0.03 * np.maximum(values, usual))
            tried = np.clip([values, *(values + steps), *(values - steps)], low, high)
            here = _Linearized(replay, tried)
            bar.update()
            if best is None or here.cost < best.cost:
                best, caution = here, caution / 10
            else:
                caution = max(30 * caution, 0.01)
            curvature = best.curvature + np.diag(prior)
            slope = best.slopes.sum(0) + prior * (best.values - nominal)
            free = ~((best.values <= low) & (slope > 0) | (best.values >= high) & (slope < 0))
            damped = (curvature + caution * np.diag(np.diag(curvature)))[np.ix_(free, free)]
            values = best.values.copy()
            values[free] -= np.linalg.solve(damped, slope[free])
            values = values.clip(low, high)
            errors = _standard_errors(curvature, best.slopes)
            if (np.abs(values - best.values) < np.maximum(errors / 2, 1e-3 * usual)).all():
                break
    assert best is not None
    scale = np.maximum(best.values, usual)
    scale[-1] = max(scale[-1], 0.02)
    determined = (2 * errors < _DETERMINED_WITHIN * scale) & (best.values < high)
    seen = replay.counts.T > 0
    measured, fitted, start = (
        each.swapaxes(0, 1)[seen][:, :count].astype(float)
        for each in (replay.measured, best.errors, before)
    )
    return Fit(
        best.values,
        2 * errors,
        determined,
        replay.seconds,
        replay.timestep_s,
        replay.times.T[seen],
        measured,
        measured + fitted,
        measured + start,
    )


def _usual_sizes(log: Log) -> Floats:
    """What each value is about, for a joint that is driven this hard."""
    drive = np.array(
        [
            {"position": each.stiffness, "velocity": 20 * (each.damping or 0)}.get(each.kind)  # type: ignore[operator]
            or max(10 * control.std(), 1e-3)
            for each, control in zip(log.drives, log.controls.T, strict=True)
        ]
    )
    return np.concatenate([drive / 2000, drive / 100, drive / 200, np.ones(len(drive)), [0.01]])


def _search(replay: Replay, nominal: Floats, usual: Floats) -> tuple[Floats, NDArray[np.float32]]:
    """The best of many robots whose joints are all alike, and the errors of the file's own."""
    rng, count, joints = np.random.default_rng(0), 2 * len(nominal) + 1, len(nominal) // 4
    factors = np.exp(rng.uniform(-1, 1, (count, 4)) * [1.5, 1.5, 1.5, 0.3]).repeat(joints, 1)
    delays = np.linspace(0, 1, count)[:, None] ** 2 * MAX_DELAY_S / 1.5
    candidates = np.hstack([np.where(nominal > 0, nominal, usual)[:-1] * factors, delays])
    candidates[0] = nominal
    errors = replay.errors(candidates)
    costs = np.log(np.square(errors[..., :joints]).mean((1, 2)) + _LEAST_NOISE**2).sum(1)
    if np.isnan(costs).all():
        raise ConfigError(
            "the model's simulation blows up with these gains; check them, or give a task with a "
            "shorter timestep_s or the integrator implicitfast"
        )
    return candidates[np.nanargmin(costs)], errors[0].copy()


class _Linearized:
    """The errors near `values`, each channel's weighed by its own noise.

    `slopes` has the cost's gradient from each piece of the log.
    """

    def __init__(self, replay: Replay, candidates: Floats) -> None:
        errors, size = replay.errors(candidates), candidates.shape[1]
        self.values, self.errors = candidates[0], errors[0].copy()
        counts = replay.counts[..., None]
        scaled = np.abs(self.errors) * np.sqrt(counts)
        noise = 1.25 * scaled.sum((0, 1)) / (counts > 0).sum() + _LEAST_NOISE
        self.cost = np.nan_to_num(np.log(noise).sum(), nan=np.inf)
        weights = counts / noise**2 / np.maximum(scaled / noise / _OUTLIER, 1)

        spans = np.diag(candidates[1 : size + 1] - candidates[size + 1 :])
        self.curvature, self.slopes = np.zeros((size, size)), np.zeros((counts.shape[1], size))
        for piece, each in enumerate(
            np.moveaxis(errors, 2, 0).reshape(-1, len(errors), self.errors[:, 0].size)
        ):
            jacobian = np.nan_to_num(each[1 : size + 1] - each[size + 1 :]) / spans[:, None]
            weighed = jacobian * weights[:, piece].ravel()
            self.curvature += weighed @ jacobian.T
            self.slopes[piece] = weighed @ each[0]


def _standard_errors(curvature: Floats, slopes: Floats) -> Floats:
    """From the noise, or from how much the pieces disagree if that is more.

    They disagree where the robot does something that the model cannot.
    """
    covariance = np.linalg.inv(curvature)
    scatter = np.square((slopes - slopes.mean(0)) @ covariance).sum(0)
    return np.asarray(np.sqrt(np.maximum(np.diag(covariance), scatter)))

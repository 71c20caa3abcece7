"""Searches for the best sequence of actions in each of a batch of worlds: random shooting and CEM."""

from collections.abc import Callable
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

Score = Callable[[np.ndarray], np.ndarray]
"""From sequences [world, candidate, step, action] to scores [world, candidate]. Higher is better."""

_JITTER = 1e-4
"""Added to a full covariance's diagonal, which keeps it positive with fewer elites than dimensions."""


class Search(BaseModel):
    """How to plan. Random shooting is one round, with a uniform start."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")

    method: Literal["shooting", "cem"] = "cem"
    horizon: int = Field(default=15, ge=1, le=256)
    knots: int = Field(default=5, ge=1, le=256)
    """How many actions are drawn for a sequence, at most one for each step."""
    between: Literal["hold", "interpolate"] = "hold"
    candidates: int = Field(default=64, ge=2, le=65536)
    first_candidates: int | None = Field(default=None, ge=2, le=65536)
    """If the first round has a number of its own."""
    rounds: int = Field(default=2, ge=1, le=100)
    elite_share: float = Field(default=0.1, gt=0, le=1)
    start: Literal["gaussian", "uniform"] = "gaussian"
    spread: float = Field(default=0.25, gt=0)
    """The first Gaussian's deviation, as a share of the range."""
    covariance: Literal["diagonal", "full"] = "diagonal"
    inertia: float = Field(default=0.1, ge=0, lt=1)
    """The share of a Gaussian that survives a round."""
    capped: bool = True
    """Whether a diagonal deviation is at most half the distance from the mean to the nearer bound."""
    choice: Literal["mean", "best"] = "mean"
    """Whether CEM's plan is its last mean, or the best candidate that it saw."""
    warm_start: bool = True
    """Whether CEM starts from its last plan, one step on."""
    low: tuple[float, ...] = (-1.0, -1.0)
    high: tuple[float, ...] = (1.0, 1.0)
    """The bounds of each action, which may be narrower than the action space's."""

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if len(self.low) != len(self.high) or not self.low or not np.less(self.low, self.high).all():
            raise ValueError("each action needs a low below its high")
        return self


class Round(NamedTuple):
    candidates: np.ndarray
    """[world, candidate, step, action]."""
    scores: np.ndarray
    variance: np.ndarray
    """[world, knot * action]: of the Gaussian fitted to this round."""


class Plan(NamedTuple):
    sequence: np.ndarray
    """[world, step, action]. Carry out the first step, and plan again."""
    rounds: list[Round]
    """Empty unless `debug` was asked for."""


class Planner:
    """A world's draws follow from the seed and the plans since its reset, whatever else is in the batch."""

    def __init__(self, search: Search, seed: int = 0) -> None:
        self._search, self._seed = search, seed
        self._basis = _basis(search)
        knots = self._basis.shape[1]
        self._low, self._high = np.tile(search.low, knots), np.tile(search.high, knots)
        later = np.minimum(np.arange(search.horizon) + 1, search.horizon - 1)
        self._shift = np.linalg.pinv(self._basis) @ self._basis[later]  # the knots that fit one step on
        self._ages, self._last = np.zeros(0, int), np.zeros((0, len(self._low)))

    def reset(self, mask: np.ndarray) -> None:
        """Forget the plans of the worlds in a boolean mask."""
        self._fit_batch(len(mask))
        self._ages[mask] = 0

    def plan(self, score: Score, worlds: int, debug: bool = False) -> Plan:
        search, low, high = self._search, self._low, self._high
        self._fit_batch(worlds)
        ages, age_of = np.unique(self._ages, return_inverse=True)
        streams = [np.random.default_rng([self._seed, age]) for age in ages]
        is_cem, each = search.method == "cem", np.arange(worlds)
        warm = (self._ages > 0) & (is_cem and search.warm_start)
        mean = np.where(warm[:, None], self._one_step_on(), (low + high) / 2)
        covariance = np.diag((search.spread * (high - low)) ** 2)[None].repeat(worlds, 0)
        best, best_score, rounds = mean, np.full(worlds, -np.inf), []

        for number in range(search.rounds if is_cem else 1):
            shape = ((number == 0 and search.first_candidates) or search.candidates, len(low))
            uniform = number == 0 and (search.start == "uniform" or not is_cem)
            if uniform:
                drawn = np.stack([stream.uniform(low, high, shape) for stream in streams])[age_of]
                drawn[warm, 0] = mean[warm]
            else:
                noise = np.stack([stream.standard_normal(shape) for stream in streams])[age_of]
                noise[:, 0] = 0.0  # the mean competes too
                drawn = np.clip(mean[:, None] + self._scaled(noise, mean, covariance), low, high)
            sequences = self._sequences(drawn)
            scores = np.nan_to_num(score(sequences), nan=-np.inf)
            order = np.argsort(-scores, axis=1, kind="stable")
            top = scores[each, order[:, 0]]
            best = np.where((top > best_score)[:, None], drawn[each, order[:, 0]], best)
            best_score = np.maximum(top, best_score)

            elites = drawn[each[:, None], order[:, : max(round(search.elite_share * search.candidates), 2)]]
            centred, kept = elites - elites.mean(axis=1, keepdims=True), 0.0 if uniform else search.inertia
            mean = kept * mean + (1 - kept) * elites.mean(axis=1)
            covariance = kept * covariance + (1 - kept) * centred.swapaxes(1, 2) @ centred / elites.shape[1]
            if debug:
                rounds.append(Round(sequences, scores, np.diagonal(covariance, axis1=1, axis2=2)))

        self._last = mean if is_cem and search.choice == "mean" else best
        self._ages += 1
        return Plan(self._sequences(self._last), rounds)

    def _fit_batch(self, worlds: int) -> None:
        if len(self._ages) != worlds:
            self._ages, self._last = np.zeros(worlds, int), np.zeros((worlds, len(self._low)))

    def _one_step_on(self) -> np.ndarray:
        knots = self._shift @ self._last.reshape(len(self._last), len(self._shift), -1)
        return np.clip(knots.reshape(self._last.shape), self._low, self._high)

    def _scaled(self, noise: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        if self._search.covariance == "full":
            return noise @ np.linalg.cholesky(covariance + _JITTER * np.eye(mean.shape[1])).swapaxes(1, 2)
        deviation = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
        if self._search.capped:
            deviation = np.minimum(deviation, np.minimum(mean - self._low, self._high - mean) / 2)
        return noise * deviation[:, None]

    def _sequences(self, knots: np.ndarray) -> np.ndarray:
        return self._basis @ knots.reshape(*knots.shape[:-1], self._basis.shape[1], -1)


def _basis(search: Search) -> np.ndarray:
    """[step, knot]: each knot's weight in each step's action."""
    steps, knots = np.arange(search.horizon), min(search.knots, search.horizon)
    if search.between == "hold":
        return np.eye(knots)[steps * knots // search.horizon]
    places = np.linspace(0, search.horizon - 1, knots)
    return np.column_stack([np.interp(steps, places, knot) for knot in np.eye(knots)])

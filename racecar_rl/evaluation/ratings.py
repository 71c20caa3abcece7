"""Ratings from the games of a tournament: a Bradley-Terry model on Elo's scale, with bootstrap intervals."""

from collections.abc import Mapping, Sequence

import numpy as np

Games = Mapping[tuple[int, int], Sequence[float]]
"""By the numbers of two players: the first one's score in each game, which is 1, 0.5 or 0."""

RESAMPLES = 1000
_ITERATIONS = 500


def ratings(games: Games, players: int) -> np.ndarray:
    """[player, 3]: the rating, and the ends of its 95 % interval. The mean rating is 0.

    A lead of 400 means odds of ten to one. The interval is a Bayesian bootstrap's, in which each pairing
    has half a win for either side, so that a clean sweep gives a finite rating and still some doubt.
    """
    random, wins = np.random.default_rng(0), np.zeros((1 + RESAMPLES, players, players))
    for pair, scores in games.items():
        for (winner, loser), won in ((pair, sum(scores)), (pair[::-1], len(scores) - sum(scores))):
            wins[0, winner, loser] += won + 0.25  # a pair meets from both grid places
            wins[1:, winner, loser] += random.gamma(won + 0.25, size=RESAMPLES)
    fitted = _fit(wins)
    return np.column_stack([fitted[0], *np.percentile(fitted[1:], [2.5, 97.5], axis=0)])


def _fit(wins: np.ndarray) -> np.ndarray:
    """Newman's iteration, for [sample, winner, loser]. One player moves at a time, or it may not settle."""
    strengths = np.ones(wins.shape[:2])
    for _ in range(_ITERATIONS):
        before = strengths.copy()
        for k in range(wins.shape[1]):
            together = strengths + strengths[:, k, None]
            strengths[:, k] = (wins[:, k] * strengths / together).sum(1) / (wins[:, :, k] / together).sum(1)
        strengths /= np.exp(np.log(strengths).mean(axis=1, keepdims=True))
        if np.allclose(strengths, before, rtol=1e-6, atol=0):
            break
    return 400 * np.log10(strengths)

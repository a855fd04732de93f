"""AdaBoost.M1 over unlike learners: step 2 of Trivedi and Kapadia."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from varcoef.stacking.inputs import Table, take, take_columns
from varcoef.stacking.members import class_probabilities
from varcoef.stacking.weighted_fit import fit_clone, repeated_rows

LAST_ROUND_ROWS = 1000


class Round(NamedTuple):
    """What one member did to the distribution over rows."""

    member: str
    error: float
    weight: float
    status: str


@dataclass(frozen=True, eq=False)
class Chain:
    """A selector and members, all fitted to the same training rows."""

    selector: Any
    members: dict[str, Any]
    rounds: list[Round]
    classes: np.ndarray

    def probabilities(self, X: Table) -> dict[str, np.ndarray]:
        """Return each member's ``(n, C)`` probabilities."""
        X = _select(self.selector, X)
        return {name: class_probabilities(m, X, self.classes) for name, m in self.members.items()}


@dataclass(frozen=True, eq=False)
class Recipe:
    """The unfitted parts and settings of a chain."""

    selector: Any
    members: Mapping[str, Any]
    classes: np.ndarray
    learning_rate: float
    resample: bool
    seed: int

    def fit(
        self,
        X: Table,
        y: np.ndarray,
        weights: np.ndarray | None,
        train: np.ndarray,
        test: np.ndarray,
    ) -> tuple[Chain, dict[str, np.ndarray]]:
        """Fit a chain to the ``train`` rows; return it with its probabilities for ``test``."""
        weights = take(weights, train)
        if weights is not None and (copies := repeated_rows(weights)) is not None:
            train, weights = train[copies], None
        selector = self.selector
        if selector is not None:
            selector = fit_clone(selector, take(X, train), y[train], weights, self.seed)
        X = _select(selector, X)
        X_train, y_train = take(X, train), y[train]
        rng = np.random.default_rng(self.seed)
        members, rounds, held_out = {}, [], {}
        for name, member in self.members.items():
            share = np.ones(len(train)) if weights is None else weights / weights.mean()
            if self.resample:
                drawn = np.repeat(train, rng.multinomial(len(train), share / share.sum()))
                members[name] = fit_clone(member, take(X, drawn), y[drawn], None, self.seed)
            else:
                members[name] = fit_clone(member, X_train, y_train, weights, self.seed)
            # The last error steers nothing, so a sample will do. For nearest neighbours the
            # training rows would be two thirds of the work.
            sampled = len(members) == len(self.members) and len(train) > LAST_ROUND_ROWS
            scored = np.arange(len(train))
            if sampled:
                scored = rng.choice(len(train), LAST_ROUND_ROWS, p=share / share.sum())
                share = np.ones(LAST_ROUND_ROWS)
            rows, order = np.unique(np.r_[test, train[scored]], return_inverse=True)
            proba = class_probabilities(members[name], take(X, rows), self.classes)[order]
            held_out[name] = proba[: len(test)]
            wrong = self.classes[proba[len(test) :].argmax(axis=1)] != y_train[scored]
            rounds.append(_judge(name, wrong, share, self.learning_rate))
            if rounds[-1].status == "boosted" and self.learning_rate > 0 and not sampled:
                # The paper's update, D * beta on correct rows, with beta = exp(-weight). The
                # total stays the same, since it sets the strength of a member's penalty.
                total = len(train) if weights is None else weights.sum()
                weights = share * np.exp(-rounds[-1].weight * ~wrong)
                weights *= total / weights.sum()
        return Chain(selector, members, rounds, self.classes), held_out


def _judge(name: str, wrong: np.ndarray, share: np.ndarray, learning_rate: float) -> Round:
    error = float(share @ wrong / share.sum())
    if error > 0.5:
        return Round(name, error, 0.0, "too weak")
    counted = error or 0.5 / len(wrong)  # half a row, so that a perfect member's weight is finite
    weight = learning_rate * float(np.log((1 - counted) / counted))
    return Round(name, error, weight, "boosted" if error else "perfect")


def _select(selector: Any, X: Table) -> Table:
    if selector is None:
        return X
    if hasattr(selector, "get_support"):  # unlike transform, this keeps a frame's column names
        return take_columns(X, selector.get_support(indices=True))
    return selector.transform(X)

"""The adaptive group lasso, as a way of choosing the penalty on fold Grams."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from varcoef._engine.arrays import NO_INFORMATION, TINY, Matrix, Vector
from varcoef._engine.smoothing.choice import Choice
from varcoef._engine.smoothing.lasso_path import LassoPath, group_norms, solve_lasso
from varcoef._engine.smoothing.strengths import Strengths
from varcoef._engine.smoothing.sweep import sweep
from varcoef._engine.smoothing.working_model import ABSENT_LEVEL_RIDGE, WorkingModel
from varcoef._engine.solve.linear_algebra import invert
from varcoef._engine.solve.minimum import Minimum, solve
from varcoef._engine.solve.quadratic import Quadratic

N_STRENGTHS = 24
LEAST_EDF_SHARE = 0.05  # of a group's best direction; those that the pilot trusts less are left out
PILOT_PENALTY = 0.05  # on a curve's smoothest function at the start, as a share of its information
EXCLUDING = 1e10  # times the information: the penalty that drops a group


@dataclass(eq=False)
class GroupLasso:
    """A selector for the fitting loop. Groups are coefficients that are kept or dropped whole.

    Each group is weighted by a pilot fit, whose coefficients each training set refits. In the
    pilot's units a group's strength is then near the chi-square that it needs to enter.
    """

    named: dict[str, slice]
    typical: Vector
    strength: float | None
    rounds: int  # choices left to make, each on the Gram at the last
    path: LassoPath | None = None
    pilot: Matrix | None = None  # the last pilot fit's penalty

    @property
    def groups(self) -> list[slice]:
        return list(self.named.values())

    def __call__(self, model: WorkingModel, strengths: Strengths, *_: object) -> Choice:
        levels = model.reduced(strengths.level_rho)
        whole, other = levels.quadratic[0], np.exp(strengths.rho) @ model.penalties.components
        diagonal = whole.information.diagonal()
        outside = model.penalties.fixed + model.penalties.pinned + other
        outside += ABSENT_LEVEL_RIDGE * diagonal
        pilot = self._fit_pilot(model, whole, outside)
        self.path = self._cross_validate(model, model.splits(strengths.level_rho), pilot, outside)
        penalty = pilot.penalty.copy()
        for group, norm in zip(self.groups, self.path.norms[self.path.chosen], strict=True):
            if norm == 0:
                penalty[group, group] = np.diag(EXCLUDING * diagonal[group] + NO_INFORMATION)
        self.rounds -= 1
        strengths = replace(strengths, base=penalty - np.diag(other))
        return Choice(strengths, solve(whole, penalty), levels, self.rounds <= 0)

    def _fit_pilot(self, model: WorkingModel, whole: Quadratic, outside: Vector) -> Minimum:
        """Fit everything: curves by their evidence, constants under a weak ridge."""
        start, diagonal = outside.copy(), whole.information.diagonal()
        priors = list(model.penalties.averaged.values())
        for group in self.groups:
            start[group] += diagonal[group].mean() / model.nobs
        for prior in priors:
            first = PILOT_PENALTY * diagonal[prior.where].mean()
            start[prior.where] += first * prior.roughness / prior.roughness[0] + NO_INFORMATION
        minimum = solve(whole, np.diag(start) if self.pilot is None else self.pilot)
        for _ in range(2 if self.pilot is None else 1):
            minimum = solve(whole, sweep(minimum, priors, model.scales(minimum), outside))
        self.pilot = minimum.penalty
        return minimum

    def _cross_validate(
        self,
        model: WorkingModel,
        splits: tuple[Quadratic, Quadratic],
        pilot: Minimum,
        outside: Vector,
    ) -> LassoPath:
        train, test = splits
        reduce = partial(self._reduce, pilot.penalty, outside, model.scale(pilot))
        entry, path_of_all = reduce(pilot.quadratic)
        # The pilot's priors have seen every fold, which flatters weak strengths. So none may be
        # chosen that the best of this many groups would reach by chance.
        least = 2 + 2 * np.log(len(self.groups))
        strengths = np.geomspace(max(entry, 2 * least), least / 4, N_STRENGTHS)
        if self.strength is not None:
            strengths = np.unique(np.r_[strengths, self.strength])[::-1]
        losses = np.array([test[k](reduce(train[k])[1](strengths)) for k in range(len(train.rss))])
        loss = losses.sum(axis=0)
        gaps = losses - losses[:, [loss.argmin()]]
        loss_se = gaps.std(axis=0, ddof=min(len(gaps) - 1, 1)) * np.sqrt(len(gaps))
        # The one-standard-error rule, on paired differences between strengths.
        chosen = int(np.argmax(loss - loss.min() <= loss_se))
        chosen = min(chosen, int(np.sum(strengths >= least)) - 1)
        if self.strength is not None:
            chosen = int(np.argmax(strengths == self.strength))
        parts = path_of_all(strengths) * self.typical
        norms = np.column_stack([np.linalg.norm(parts[:, g], axis=1) for g in self.groups])
        per_row = loss / model.nobs, loss_se / model.nobs
        return LassoPath(list(self.named), strengths, norms, *per_row, chosen)

    def _reduce(
        self, pilot: Matrix, outside: Vector, scale: float, fold: Quadratic
    ) -> tuple[float, Callable[[Vector], Matrix]]:
        """Return the strength at which a first group enters, and the coefficients by strength.

        Each group's few effective directions are whitened, and what is in no group profiled out.
        """
        estimate = solve(fold, pilot).coef
        columns = [_directions(fold.information, pilot, group) for group in self.groups]
        starts = np.cumsum([0, *(block.shape[1] for block in columns)])
        evidence = [estimate[g] @ fold.information[g, g] @ estimate[g] / scale for g in self.groups]
        weight = 1 / np.sqrt(np.maximum(evidence, 1e-12))

        basis, at_zero, rest = np.hstack(columns), np.zeros(len(pilot)), np.ones(len(pilot), bool)
        for group in self.groups:
            rest[group] = False
        information = fold.information + np.diag(outside)
        if rest.any():
            inverse = invert(information[rest][:, rest])
            at_zero[rest] = inverse @ fold.score_at_zero[rest]
            basis[rest] = -inverse @ (information[rest] @ basis)
        reduced, score = basis.T @ information @ basis, fold.score_at_zero @ basis / np.sqrt(scale)

        def path(strengths: Vector) -> Matrix:
            x = solve_lasso(reduced, score, starts, strengths[:, None] * weight)
            return np.sqrt(scale) * x @ basis.T + at_zero

        return float((group_norms(score, starts) / weight).max()), path


def _directions(information: Matrix, pilot: Matrix, group: slice) -> Matrix:
    """Return a group's directions, (n_coef, k); those that the pilot trusts less cost more."""
    own = information[group, group]
    root = np.linalg.cholesky(invert(own + pilot[group, group]))
    edf, vectors = np.linalg.eigh(root.T @ own @ root)
    kept = edf >= min(LEAST_EDF_SHARE * edf.max(), edf.max())
    directions = np.zeros((len(pilot), kept.sum()))
    directions[group] = root @ vectors[:, kept] / np.sqrt(max(edf.max(), TINY))
    return directions

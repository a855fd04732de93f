"""Say what is penalized in a laid-out model, for each choice of ``penalty``."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.smoothing.penalties import Penalties
from varcoef._engine.smoothing.prior import Prior, every_shape
from varcoef.glm.data.columns import LARGEST
from varcoef.glm.fitting.options import Options
from varcoef.glm.fitting.training import Training
from varcoef.glm.terms.curve import Curve
from varcoef.glm.terms.layout import Layout

PLAUSIBLE_SD = 6.0  # of a term's part in eta, where eta is a logit or a logarithm


def penalize(
    training: Training, layout: Layout, options: Options, typical: Vector, dropped: Any = ()
) -> Penalties:
    """``dropped`` are positions that selection has set to zero."""
    n_coef = layout.design.n_coef
    pinned = np.zeros(n_coef, bool)
    pinned[[*layout.repeated, *layout.held, *dropped]] = True
    in_submodel = layout.design.in_submodel
    max_variance = (PLAUSIBLE_SD / np.maximum(typical, 1 / LARGEST)) ** 2
    max_variance[~(in_submodel | training.family.separable)] = np.inf

    averaged, diagonals, owners = {}, {}, {}
    averaging = options.penalty == "auto" and options.method == "reml"
    for curve in layout.curves:
        pinned[curve.varying] |= typical[curve.varying] == 0
        live = not pinned[curve.varying].all()
        if live and averaging and not curve.smooth.surface:
            averaged[curve.name] = averaged_prior(curve, max_variance, training.totals.nobs)
            continue
        for name, diagonal in zip(curve.penalty_names, _diagonals(curve, options), strict=False):
            owners[name], diagonals[name] = curve, np.zeros(n_coef)
            diagonals[name][curve.varying] = diagonal * live
    given = _given_strengths(options.lam, owners)
    fixed = np.zeros(n_coef)
    for submodel in training.family.submodels:
        fixed += submodel.precision * layout.ones[submodel.predictors].sum(axis=0)
    for name, value in given.items():
        if value == np.inf:
            pinned |= diagonals[name] > 0
        else:
            fixed += value * diagonals[name]
    free = [name for name, diagonal in diagonals.items() if name not in given and diagonal.any()]
    chosen = [free] if options.shared and free else [[name] for name in free]

    center = np.zeros(n_coef)
    for name, positions, to in _ridges(training, layout):
        diagonals[name] = np.zeros(n_coef)
        diagonals[name][positions] = ~pinned[positions]
        center += to * diagonals[name]
        if diagonals[name].any():
            chosen.append([name])
    components = np.array([sum(diagonals[name] for name in names) for names in chosen])
    return Penalties(
        fixed=fixed,
        components=components.reshape(len(chosen), n_coef),
        pinned=pinned,
        center=center,
        max_variance=max_variance,
        constraints=_constraints(training, layout) * ~pinned,
        # A fixed order of updates keeps the fit from depending on the order of terms.
        averaged=dict(sorted(averaged.items())),
        given=given,
        chosen=chosen,
        method=options.method if chosen else "reml",
    )


def averaged_prior(curve: Curve, max_variance: Vector, nobs: float) -> Prior:
    smooth, widest = curve.smooth, max_variance[curve.varying.start]
    return every_shape(curve.varying, smooth.shrinking, widest, smooth.basis, nobs)


def _diagonals(curve: Curve, options: Options) -> list[Vector]:
    curvature = curve.smooth.curvature
    if options.penalty != "auto":
        return list(curvature)
    if curve.smooth.surface:
        return [*curvature, np.where(curvature.any(axis=0), 0.0, 1.0)]
    return [curve.smooth.shrinking]


def _given_strengths(lam: Any, owners: dict[str, Curve]) -> dict[str, float]:
    if lam is None:
        return {}
    pairs = lam.items() if isinstance(lam, Mapping | pd.Series) else ((n, lam) for n in owners)
    given: dict[str, float] = {}
    for key, value in pairs:
        if not (isinstance(value, Real) and value >= 0):  # type: ignore[operator]
            raise ValueError(
                f"lam must be zero or more, or map curve names to that; not {value!r}."
            )
        found = {n: c for n, c in owners.items() if key in (n, c.name, c.term, c.multiplier)}
        if len({curve.term for curve in found.values()}) != 1:
            raise ValueError(f"lam names {key!r}, which is not one of the curves {list(owners)}.")
        given |= dict.fromkeys(found, float(value))
    return given


def _ridges(training: Training, layout: Layout) -> Iterator[tuple[str, Any, float]]:
    """Yield the name, the positions and the centre of each."""
    for term in training.formula.shrunk:
        yield term.name, layout.shrunk[term.name], term.to
    for factor in layout.random:
        yield from ((name, positions, 0.0) for name, positions in factor.ridges.items())


def _constraints(training: Training, layout: Layout) -> Matrix:
    """Return rows that must be non-negative: a piece keeps the shape of its control points."""
    rows = [np.zeros((0, layout.design.n_coef))]
    for term in training.formula.shrunk:
        if term.shape is not None:
            rows.append(layout.reported(layout.shrunk[term.name]))
    for curve in layout.curves:
        if curve.shape is None:
            continue
        points = curve.smooth.basis.control_points()
        if curve.shape == "positive":
            # Curves that add to one coefficient each get a share of its constant.
            points[..., 0] /= sum(other.constant == curve.constant for other in layout.curves)
        else:
            points = np.diff(points, axis=1) * (1 if curve.shape == "increasing" else -1)
        rows.append(points.reshape(-1, points.shape[2]) @ layout.reported(curve.positions))
    return np.vstack(rows)

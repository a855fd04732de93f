"""What all combiners share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from varcoef._progress import Progress
from varcoef.glm.formula.margin import AXES
from varcoef.glm.model import GLMVaryingCoef
from varcoef.stacking.combiners.alignment import with_gaps_filled
from varcoef.stacking.combiners.segments import Segments
from varcoef.stacking.formulas import term_sum, unused_name, weight_options
from varcoef.stacking.inputs import check_weights, has_levels

BASIS_SIZE = 8
# Errors are correlated in time, and a curve must not follow them. So many stretches of it count as
# independent: more would be too short, and fewer would find no change.
N_STRETCHES, LEAST_STRETCH = 12, 3


class Combiner(BaseEstimator):
    """The options, formula and fit that all combiners share."""

    def __init__(
        self,
        *,
        axis: str = "auto",
        k: int = BASIS_SIZE,
        positive: bool = False,
        prune: bool = False,
    ) -> None:
        self.axis = axis
        self.k = k
        self.positive = positive
        self.prune = prune

    def weights(self, modifiers: pd.DataFrame | None = None) -> pd.DataFrame:
        """Give each member's weight at some values of the modifiers.

        Parameters
        ----------
        modifiers : pandas.DataFrame, optional
            A column for each modifier of the fit. Not needed if it had none.

        Returns
        -------
        pandas.DataFrame
            A column per member, on the index of ``modifiers``. For one-vs-all with more than two
            classes, a column for each class's model and each probability in it.

        Examples
        --------
        >>> import pandas as pd
        >>> combiner.weights(pd.DataFrame({"u": [0.2, 0.5, 0.8]})).shape
        (3, 2)
        """
        check_is_fitted(self)
        at = pd.DataFrame(index=[0]) if modifiers is None else modifiers
        return self._weights(pd.DataFrame(self._modifier_columns(at), index=at.index))

    @property
    def _curve_modifiers(self) -> list[str]:
        return [name for name in self.modifiers_ if name not in self.segments_]

    def check(self, members: Sequence[str], modifiers: Sequence[str]) -> None:
        """Raise a ValueError for options and names that no data could make valid.

        Parameters
        ----------
        members, modifiers : sequence of str
            Their names. There must be a member, and no name may be in both.

        Examples
        --------
        >>> combiner.check(["tree", "bayes"], ["degree"])
        """
        if not members:
            raise ValueError("There are no predictions to combine: give at least one member.")
        if clash := set(members) & set(modifiers):
            raise ValueError(f"{min(clash)!r} names a member and a modifier. Rename the member.")
        if not isinstance(self.k, int | np.integer) or self.k < 4:
            raise ValueError(f"k must be a whole number of at least 4, not {self.k!r}.")
        if self.axis not in AXES:
            raise ValueError(f"axis must be one of {AXES}, not {self.axis!r}.")

    def _weights(self, at: pd.DataFrame) -> pd.DataFrame:
        return self._weights_of(self.results_, at)

    def _weights_of(self, results: Any, at: pd.DataFrame) -> pd.DataFrame:
        table = results.coefficients(at)[self.columns_].copy()
        for name, segments in self.segments_.items():
            indicators = segments.indicators(at[name])
            for column in self.columns_:
                table[column] += results.params[segments.names(column)].to_numpy() @ indicators
        return table

    def _start(
        self, predictions: dict[str, np.ndarray], modifiers: Any, covariates: Any, shape: tuple
    ) -> None:
        """Record the names of the members, modifiers and covariates."""
        self.members_ = list(predictions)
        self.modifiers_ = [] if modifiers is None else [str(name) for name in modifiers.columns]
        self.columns_ = self.members_  # those that get a weight
        self.check(self.members_, self.modifiers_)
        self.times_ = [name for name, u in _by_name(modifiers).items() if _is_time(u)]
        taken = [*self.members_, *self.modifiers_]
        given = () if covariates is None else covariates.columns
        self.covariates_ = {unused_name(str(name), taken): name for name in given}
        for name, values in predictions.items():
            if values.shape != shape or np.isinf(values).any():
                raise ValueError(
                    f"The predictions of {name!r} must be finite and of shape {shape}; "
                    f"their shape is {values.shape}."
                )

    def _columns(self, predictions: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Return what the weights multiply."""
        raise NotImplementedError

    def _find_segments(self, predictions: dict[str, np.ndarray], modifiers: Any) -> None:
        levelled = {name: u for name, u in _by_name(modifiers).items() if has_levels(u)}
        if levelled and self.positive:
            raise ValueError(
                f"positive=True cannot be combined with weights by the levels of {min(levelled)!r}."
            )
        columns = self._columns(with_gaps_filled(predictions)) if levelled else {}
        own = {name: columns[name] for name in self.columns_ if levelled}
        self.segments_ = {name: Segments.of(name, u, own) for name, u in levelled.items()}

    def _data(self, predictions: dict[str, np.ndarray], modifiers: Any, covariates: Any) -> dict:
        data = self._columns(with_gaps_filled({name: predictions[name] for name in self.members_}))
        places = self._modifier_columns(modifiers)
        for name, segments in self.segments_.items():
            data |= segments.columns(places.pop(name), data)
        if self.covariates_ and covariates is None:
            raise ValueError(f"The fit had covariates: give {[*self.covariates_.values()]}.")
        data |= {name: covariates[own].to_numpy(float) for name, own in self.covariates_.items()}
        return data | places

    def _modifier_columns(self, modifiers: pd.DataFrame | None) -> dict[str, np.ndarray]:
        given = _by_name(modifiers)
        if absent := [name for name in self.modifiers_ if name not in given]:
            raise ValueError(f"The weights vary with {absent[0]!r}: give its values.")
        return {name: given[name].to_numpy() for name in self.modifiers_}

    def _curves(self, multipliers: str, modifiers: list[str], shape: str = "") -> list[str]:
        return [
            f"vc({multipliers}, {term_sum([u])}, k={self.k}, axis={self.axis!r}{shape})"
            for u in modifiers
        ]

    def _weight_terms(self, columns: Sequence[str], center: float) -> list[str]:
        shape = ", shape='positive'" if self.positive else ""
        total = term_sum(columns)
        terms = [f"shrink({total}, to={center:.6g}{shape})"]
        terms += self._curves(total, self._curve_modifiers, shape)
        for segments in self.segments_.values():
            terms.append(f"shrink({term_sum(n for c in columns for n in segments.names(c))})")
        return [*terms, f"shrink({term_sum(self.covariates_)})"] if self.covariates_ else terms

    def _fit(
        self,
        terms: list[str],
        data: dict[str, Any],
        y: ArrayLike,
        family: Any,
        sample_weight: np.ndarray | None,
        progress: Progress,
    ) -> Any:
        response = unused_name("y", data)
        model = GLMVaryingCoef.from_formula(
            f"{response} ~ {' + '.join(terms)}",
            {**data, response: y},
            family=family,
            time=None,  # the members' weights are all that a stack carries to new rows
            groups=_stretches(data[self.times_[0]]) if self.times_ else None,
            missing="raise",
            progress=progress,
            **weight_options(sample_weight),
        )
        return (model.fit_regularized if self.prune else model.fit)(progress=progress)


def _by_name(modifiers: pd.DataFrame | None) -> dict[str, pd.Series]:
    return {} if modifiers is None else {str(name): u for name, u in modifiers.items()}


def _is_time(values: pd.Series) -> bool:
    """Whether it holds dates, or orders the rows."""
    if has_levels(values) or not (values.dtype.kind == "M" or values.is_monotonic_increasing):
        return False
    return values.nunique() >= N_STRETCHES * LEAST_STRETCH


def _stretches(times: np.ndarray) -> np.ndarray:
    ranks, distinct = pd.factorize(times, sort=True)
    return ranks * N_STRETCHES // len(distinct)


def class_codes(
    y: ArrayLike, classes: np.ndarray, sample_weight: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """Return the labels' positions in ``classes``, the weights, and which classes occur."""
    labels = np.asarray(y)
    codes = pd.Index(classes).get_indexer(labels)
    if (codes < 0).any():
        raise ValueError(f"y holds {labels[codes < 0].tolist()[0]!r}, which is not in classes.")
    weights = check_weights(sample_weight, len(codes))
    seen = np.bincount(codes, weights, minlength=len(classes)) > 0
    if seen.sum() < 2:
        raise ValueError(
            "The rows with held-out predictions and a positive weight hold only one class; "
            "the combiner needs at least two."
        )
    return codes, weights, seen

"""Han and Wilson's dynamic stacking: cross-fitted members and a varying-coefficient combiner."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin, is_classifier
from sklearn.utils import Bunch, Tags
from sklearn.utils.parallel import delayed
from sklearn.utils.validation import check_is_fitted
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from varcoef._progress import Progress
from varcoef.stacking.combiners import BASIS_SIZE
from varcoef.stacking.ensemble import Ensemble
from varcoef.stacking.folds import make_folds
from varcoef.stacking.held_out import held_out_rows, run_fits
from varcoef.stacking.inputs import (
    Columns,
    Table,
    check_table,
    check_target,
    check_weights,
    column_names,
    find_columns,
    input_names,
    read_modifiers,
    take,
    take_columns,
)
from varcoef.stacking.level0 import collect, fold_tasks, level1_frame, level1_names
from varcoef.stacking.members import (
    Members,
    draw_seed,
    member_output,
    named_members,
    prepare_members,
)
from varcoef.stacking.routing import routed, router
from varcoef.stacking.table_encoder import TableEncoder
from varcoef.stacking.weight_plot import plot_weights
from varcoef.stacking.weighted_fit import fit_clone


class DynamicStacking(TransformerMixin, Ensemble):
    """All that the classifier and the regressor share."""

    def __init__(
        self,
        estimators: Members,
        *,
        modifier: Columns = None,
        cv: Any = 5,
        passthrough: Columns | bool = False,
        drop_modifier: bool = False,
        axis: str = "auto",
        k: int = BASIS_SIZE,
        positive: bool = False,
        prune: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        progress: Progress = "auto",
    ) -> None:
        self.estimators = estimators
        self.modifier = modifier
        self.cv = cv
        self.passthrough = passthrough
        self.drop_modifier = drop_modifier
        self.axis = axis
        self.k = k
        self.positive = positive
        self.prune = prune
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Fit the combiner to held-out predictions, and the members to all rows.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
            Passed to the members as it is.
        y : array_like of shape (n_rows,)
            The members see these values, not codes.
        sample_weight : array_like of shape (n_rows,), optional
            For the members and the combiner. Whole numbers count as repeated rows.
        groups : array_like of shape (n_rows,), optional
            Passed to the splitter. If ``cv`` is a number, its folds keep groups whole. A member
            that searches with a group splitter gets them too.
        **params
            For the members that request them, if scikit-learn's metadata routing is enabled.

        Returns
        -------
        self

        Examples
        --------
        >>> len(stack.fit(X, y).estimators_)
        2
        """
        classify = is_classifier(self)
        seed = draw_seed(self.random_state)
        members = named_members(self.estimators, self.get_params(deep=False))
        members = prepare_members(members, seed, classify=classify)
        combiner = self._combiner()
        X = check_table(self, X, reset=True)
        y = check_target(X, y, labels=classify)
        weights = check_weights(sample_weight, len(y))
        self.modifiers_ = find_columns(X, self.modifier, "modifier")
        modifiers = read_modifiers(X, self.modifiers_)
        combiner.check(list(members), list(self.modifiers_))  # before the slow part
        if classify:
            self.classes_ = np.unique(y)
        classes = getattr(self, "classes_", None)
        given = routed(self, members, groups, params)
        every = column_names(X) if self.passthrough is True else self.passthrough
        self.passed_ = find_columns(X, None if every is False else every, "passthrough")
        self.encoder_ = TableEncoder().fit(self._passed(X)) if self.passed_ else None
        covariates = self._covariates(X)
        folds = make_folds(self.cv, X, y, groups, seed, classify=classify)

        X = self._member_columns(X)
        fit = delayed(fit_clone)
        refits = [fit(own, X, y, weights, seed, given[name]) for name, own in members.items()]
        tasks = refits + fold_tasks(members, X, y, weights, folds, classes, seed, given)
        done = run_fits(tasks, self.n_jobs, self.progress)
        self.estimators_ = done[: len(members)]
        self.named_estimators_ = Bunch(**dict(zip(members, self.estimators_, strict=True)))

        rows = held_out_rows(folds)
        level1 = collect(members, folds, done[len(members) :], len(y))
        self.combiner_ = combiner.fit(
            {name: z[rows] for name, z in level1.items()},
            y[rows],
            modifiers.iloc[rows],
            covariates=take(covariates, rows),
            sample_weight=take(weights, rows),
            progress=self.progress,
            **({"classes": classes} if classify else {}),
        )
        self.results_ = self.combiner_.results_
        return self

    def transform(self, X: Table) -> np.ndarray:
        """Give the predictions of the members, as they were fitted to all rows.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
            With the columns that ``fit`` was given.

        Returns
        -------
        numpy.ndarray
            The columns of :func:`out_of_fold_features`, and then any that ``passthrough`` encodes.
            To fit another model to the training rows, use that function: these have seen them.

        Examples
        --------
        >>> stack.transform(X[:3]).shape
        (3, 2)
        """
        predictions, _, covariates = self._level1(X)
        found = level1_frame(predictions, getattr(self, "classes_", None), None).to_numpy()
        return found if covariates is None else np.hstack([found, covariates])

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the columns of :meth:`transform`.

        Parameters
        ----------
        input_features : array_like of str, optional
            Only checked against the names that ``fit`` saw.

        Returns
        -------
        numpy.ndarray of str

        Examples
        --------
        >>> len(stack.get_feature_names_out())
        2
        """
        input_names(self, input_features)
        names = level1_names(self.named_estimators_, getattr(self, "classes_", None))
        return np.array([*names, *self.combiner_.covariates_], dtype=object)

    def get_metadata_routing(self) -> Any:
        """Say how fit parameters reach the members.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRouter

        Examples
        --------
        >>> routing = stack.get_metadata_routing()
        """
        return router(self, named_members(self.estimators))

    def weights(self, at: ArrayLike | Mapping[str, ArrayLike] | None = None) -> pd.DataFrame:
        """Give each member's weight at some values of the modifier.

        Parameters
        ----------
        at : array_like, mapping or frame, optional
            Values of the modifier, or a column for each of several. By default a grid over the
            range of a single modifier.

        Returns
        -------
        pandas.DataFrame
            A column per member, indexed by the modifiers. The weights are regression
            coefficients: they need not sum to one.

        Examples
        --------
        >>> stack.weights([0.2, 0.5, 0.8]).shape
        (3, 2)
        """
        check_is_fitted(self)
        names = list(self.modifiers_)
        if not names:
            return self.combiner_.weights()
        if not isinstance(at, Mapping | pd.DataFrame):
            if len(names) > 1:
                raise ValueError(
                    f"at must be a mapping or frame with a column for each of {names}."
                )
            at = {names[0]: self._grid(names[0]) if at is None else at}
        points = pd.DataFrame({name: np.atleast_1d(values) for name, values in at.items()})
        return self.combiner_.weights(points).set_axis(points.set_index(names).index)

    def plot_weights(self, ax: Axes | None = None, *, alpha: float = 0.05) -> Figure | Axes:
        """Draw the members' weights, with pointwise bands, in a panel per modifier.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw, if there is only one panel.
        alpha : float, default 0.05
            The bands have level ``1 - alpha``.

        Returns
        -------
        matplotlib.figure.Figure, or the Axes if one was given

        Examples
        --------
        >>> figure = stack.plot_weights()
        """
        check_is_fitted(self)
        return plot_weights(self.combiner_, ax, alpha)

    def _grid(self, name: str) -> pd.Index:
        if name in self.combiner_.segments_:
            return self.combiner_.segments_[name].levels
        fit = (
            next(iter(self.results_.values())) if isinstance(self.results_, dict) else self.results_
        )
        return fit.curve(fit.curve_names[0]).index.unique()

    def _combiner(self) -> Any:
        raise NotImplementedError

    def _passed(self, X: Table) -> Table:
        return take_columns(X, np.array([*self.passed_.values()]))

    def _covariates(self, X: Table) -> pd.DataFrame | None:
        if self.encoder_ is None:
            return None
        known = getattr(self.encoder_, "feature_names_in_", [*self.passed_])
        names = self.encoder_.get_feature_names_out(known)
        return pd.DataFrame(np.asarray(self.encoder_.transform(self._passed(X))), columns=names)

    def _curve_options(self) -> dict[str, Any]:
        return {"axis": self.axis, "k": self.k, "positive": self.positive, "prune": self.prune}

    def _member_columns(self, X: Table) -> Table:
        if not (self.drop_modifier and self.modifiers_):
            return X
        kept = np.setdiff1d(np.arange(X.shape[1]), list(self.modifiers_.values()))
        if not kept.size:
            raise ValueError("drop_modifier=True leaves the members none of X's feature(s).")
        return take_columns(X, kept)

    def _level1(self, X: Table) -> tuple[dict[str, np.ndarray], pd.DataFrame, Any]:
        """Return the refitted members' predictions, the modifiers, and any covariates."""
        X = check_table(self, X, reset=False)
        modifiers, covariates = (
            read_modifiers(X, self.modifiers_, self.combiner_),
            self._covariates(X),
        )
        X, classes = self._member_columns(X), getattr(self, "classes_", None)
        models = self.named_estimators_
        return (
            {name: member_output(models[name], X, classes) for name in models},
            modifiers,
            covariates,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan &= self.modifier is None
        return tags

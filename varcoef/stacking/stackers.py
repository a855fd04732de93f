"""Han and Wilson's dynamic stacking: cross-fitted members and a varying-coefficient combiner."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin, TransformerMixin, clone, is_classifier
from sklearn.utils import Bunch, Tags
from sklearn.utils.parallel import delayed
from sklearn.utils.validation import check_is_fitted

from varcoef._progress import Progress
from varcoef.stacking.combiners import BASIS_SIZE, LinearCombiner, OneVsAllCombiner, SoftmaxCombiner
from varcoef.stacking.folds import held_out_rows, make_folds, run_fits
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
    Ensemble,
    Members,
    draw_seed,
    fit_clone,
    member_output,
    named_members,
    prepare_members,
)
from varcoef.stacking.routing import routed, router
from varcoef.stacking.tabular import TableEncoder
from varcoef.stacking.weight_plot import plot_weights

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class _DynamicStacking(TransformerMixin, Ensemble):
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


class DynamicStackingClassifier(ClassifierMixin, _DynamicStacking):
    """Stack classifiers with weights that are smooth functions of a column of X.

    The combiner is fitted to out-of-fold probabilities, and the members are then used as
    refitted to all rows. Weights vary only as far as the data support it.

    Parameters
    ----------
    estimators : list of (str, classifier)
        The members. One without ``predict_proba`` contributes the softmax of its
        ``decision_function``, or else its vote.
    modifier : str, int or a list of these, optional
        Names or positions of the columns with which the weights vary. The effects of several
        add. By default the weights are constant. Text and categories give weights by level.
    cv : int, splitter or list of (train, test), default 5
        A number means shuffled, stratified folds. The combiner learns from the rows that are
        held out at least once, so a ``TimeSeriesSplit`` is allowed.
    passthrough : bool, str, int or a list of these, default False
        Columns that the combiner sees beside the members' predictions, or True for all. They are
        coded by :class:`TableEncoder`, and their coefficients are shrunk toward zero.
    combiner : {"softmax", "one_vs_all"} or a combiner, default "softmax"
        See :class:`SoftmaxCombiner` and :class:`OneVsAllCombiner`, which is the paper's. An
        instance keeps its own ``axis``, ``k``, ``positive`` and ``prune``.
    drop_modifier : bool, default False
        Hide the modifiers from the members.
    axis : {"auto", "linear", "log", "rank"}, default "auto"
        The axis on which each modifier's knots are spaced.
    k : int, default 8
        Basis size of each weight curve.
    positive : bool, default False
        Keep the weights non-negative.
    prune : bool, default False
        Fit by the group lasso, which can set a member's weight to exactly zero; see
        ``results_.structure``.
    n_jobs : int, optional
        Number of member fits to run at once.
    random_state : int, RandomState or None, default 0
        Seeds the folds, and the members that have no seed of their own.
    progress : bool or "auto", default "auto"
        ``"auto"`` shows a bar once the fits have taken a few seconds.

    Attributes
    ----------
    results_ : results of GLMVaryingCoef
        The combiner's fit, with a curve ``vc(member, modifier)`` for each pair. For one-vs-all
        with more than two classes, a dictionary of results by class.
    combiner_ : SoftmaxCombiner or OneVsAllCombiner
        The fitted combiner.
    estimators_, named_estimators_ : list, Bunch
        The members, fitted to all rows.
    classes_ : numpy.ndarray
        The sorted labels.

    References
    ----------
    Han and Wilson (2016). Dynamic stacked generalization for node classification on networks.
    arXiv:1610.04804.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from varcoef.datasets import make_dynamic_stacking
    >>> from varcoef.stacking import DynamicStackingClassifier
    >>> data = make_dynamic_stacking(3)
    >>> X, y = data[["z1", "z2", "u"]], data["y"]
    >>> members = [("linear", LogisticRegression()), ("bayes", GaussianNB())]
    >>> stack = DynamicStackingClassifier(members, modifier="u").fit(X, y)
    >>> stack.results_.curve_names
    ['vc(linear, u)', 'vc(bayes, u)']
    """

    def __init__(
        self,
        estimators: Members,
        *,
        modifier: Columns = None,
        cv: Any = 5,
        passthrough: Columns | bool = False,
        combiner: Any = "softmax",
        drop_modifier: bool = False,
        axis: str = "auto",
        k: int = BASIS_SIZE,
        positive: bool = False,
        prune: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        progress: Progress = "auto",
    ) -> None:
        super().__init__(
            estimators,
            modifier=modifier,
            cv=cv,
            passthrough=passthrough,
            drop_modifier=drop_modifier,
            axis=axis,
            k=k,
            positive=positive,
            prune=prune,
            n_jobs=n_jobs,
            random_state=random_state,
            progress=progress,
        )
        self.combiner = combiner

    def predict_proba(self, X: Table) -> np.ndarray:
        """Give the probability of each class.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
            With the columns that ``fit`` was given.

        Returns
        -------
        numpy.ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``.

        Examples
        --------
        >>> stack.predict_proba(X[:3]).shape
        (3, 2)
        """
        probas, modifiers, covariates = self._level1(X)
        return self.combiner_.predict_proba(probas, modifiers, covariates=covariates)

    def predict(self, X: Table) -> np.ndarray:
        """Give the most probable class.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
            With the columns that ``fit`` was given.

        Returns
        -------
        numpy.ndarray of shape (n_rows,)

        Examples
        --------
        >>> stack.predict(X[:3]).shape
        (3,)
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _combiner(self) -> Any:
        if isinstance(self.combiner, SoftmaxCombiner | OneVsAllCombiner):
            return clone(self.combiner)
        if self.combiner not in ("softmax", "one_vs_all"):
            raise ValueError(f"combiner must be 'softmax' or 'one_vs_all', not {self.combiner!r}.")
        kind = SoftmaxCombiner if self.combiner == "softmax" else OneVsAllCombiner
        return kind(**self._curve_options())


class DynamicStackingRegressor(RegressorMixin, _DynamicStacking):
    """Stack regressors with weights that are smooth functions of a column of X.

    The prediction is ``b(u) + sum_m beta_m(u) * z_m`` for the members' predictions ``z_m``.

    Parameters
    ----------
    estimators : list of (str, regressor)
        The members.
    modifier, cv, passthrough, drop_modifier, axis, k, positive, prune
        As in :class:`DynamicStackingClassifier`; folds are not stratified.
    family : str or family, default "gaussian"
        As in :class:`LinearCombiner`.
    n_jobs, random_state, progress
        As in :class:`DynamicStackingClassifier`.

    Attributes
    ----------
    results_ : results of GLMVaryingCoef
        The combiner's fit, with a curve ``vc(member, modifier)`` for each pair.
    combiner_ : LinearCombiner
        The fitted combiner.
    estimators_, named_estimators_ : list, Bunch
        The members, fitted to all rows.

    References
    ----------
    Han and Wilson (2016). Dynamic stacked generalization for node classification on networks.
    arXiv:1610.04804.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from varcoef.stacking import DynamicStackingRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(size=(500, 2))
    >>> y = X[:, 0] + np.sin(20 * X[:, 0]) * X[:, 1] + rng.normal(scale=0.2, size=500)
    >>> members = [("line", LinearRegression()), ("near", KNeighborsRegressor())]
    >>> stack = DynamicStackingRegressor(members, modifier=1).fit(X, y)
    >>> stack.results_.curve_names
    ['vc(line, x1)', 'vc(near, x1)', 'vc(1, x1)']
    """

    def __init__(
        self,
        estimators: Members,
        *,
        modifier: Columns = None,
        cv: Any = 5,
        passthrough: Columns | bool = False,
        family: Any = "gaussian",
        drop_modifier: bool = False,
        axis: str = "auto",
        k: int = BASIS_SIZE,
        positive: bool = False,
        prune: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        progress: Progress = "auto",
    ) -> None:
        super().__init__(
            estimators,
            modifier=modifier,
            cv=cv,
            passthrough=passthrough,
            drop_modifier=drop_modifier,
            axis=axis,
            k=k,
            positive=positive,
            prune=prune,
            n_jobs=n_jobs,
            random_state=random_state,
            progress=progress,
        )
        self.family = family

    def _combiner(self) -> Any:
        return LinearCombiner(**self._curve_options(), family=self.family)

    def predict(self, X: Table) -> np.ndarray:
        """Give the combined prediction.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
            With the columns that ``fit`` was given.

        Returns
        -------
        numpy.ndarray of shape (n_rows,)

        Examples
        --------
        >>> stack.predict(X[:3]).shape
        (3,)
        """
        predictions, modifiers, covariates = self._level1(X)
        return self.combiner_.predict(predictions, modifiers, covariates=covariates)

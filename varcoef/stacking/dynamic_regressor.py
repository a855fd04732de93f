"""Dynamic stacking for numbers."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from varcoef._progress import Progress
from varcoef.stacking.combiners import BASIS_SIZE, LinearCombiner
from varcoef.stacking.inputs import (
    Columns,
    Table,
)
from varcoef.stacking.members import (
    Members,
)
from varcoef.stacking.stackers import DynamicStacking


class DynamicStackingRegressor(RegressorMixin, DynamicStacking):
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

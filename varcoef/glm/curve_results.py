"""The part of the results that is about the curves."""

from typing import Any

import numpy as np
import pandas as pd

from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.prediction.total_coefficients import total_coefficients
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.report.tables import check_ratio, coefficient_table, scalar_table
from varcoef.glm.report.view import View, view_of


class CurveResults:
    _analysis: Analysis
    _estimate: Estimate
    curve_names: list[str]

    def _view(self, *names: str, **options: Any) -> View:
        return view_of(self._estimate, self._analysis.covariance, names, **options)

    def _ratio(self, ratio: bool, *names: str) -> bool:
        return check_ratio(self._estimate, ratio, [*map(self._estimate.layout.find, names)])

    @property
    def edf(self) -> pd.Series:
        """Effective degrees of freedom of each curve, its mean included."""
        edf = [self._estimate.edf[curve.positions].sum() for curve in self._estimate.layout.curves]
        return pd.Series(edf, self.curve_names, float)

    @property
    def p_equal(self) -> pd.Series:
        """By factor term, the p-value of the hypothesis that all levels share one curve."""
        return pd.Series(self._analysis.tests["p_equal"], dtype=float)

    @property
    def p_parallel(self) -> pd.Series:
        """By factor term, the p-value of the hypothesis that its curves differ only by a constant.

        This is the test that the modifier modifies the factor's effect.
        """
        return pd.Series(self._analysis.tests["p_parallel"], dtype=float)

    def curve_table(self) -> pd.DataFrame:
        """Test each curve.

        Returns
        -------
        pandas.DataFrame
            By curve: ``edf``; ``mean``, over the training rows; ``p_zero``, which tests that there
            is no effect anywhere; and ``p_constant``, which tests that it does not vary.

        Examples
        --------
        >>> (results.curve_table()["p_constant"] < 0.01).to_dict()
        {'vc(1, age)': True, 'vc(arm[T.treated], age)': True, 'vc(dose, age)': False}
        """
        curves, tests = self._estimate.layout.curves, self._analysis.tests
        table = {
            "edf": self.edf.to_numpy(),
            "mean": [self._estimate.values[curve.constant] for curve in curves],
        }
        for test in ("p_zero", "p_constant"):
            table[test] = [tests[test].get(name, np.nan) for name in self.curve_names]
        return pd.DataFrame(table, self.curve_names, dtype=float)

    def curve(
        self,
        name: str,
        at: Any = None,
        alpha: float = 0.05,
        *,
        ratio: bool = False,
        extrapolate: str = "constant",
    ) -> pd.DataFrame:
        """Evaluate a coefficient curve or surface with its bands.

        Parameters
        ----------
        name : str
            One of ``curve_names``, or its multiplier.
        at : array_like, optional
            Values of the modifier; pairs, for a surface. By default a grid over the range.
        alpha : float, default 0.05
            The bands have level ``1 - alpha``.
        ratio : bool, default False
            Exponentiate, for odds, rate or hazard ratios.
        extrapolate : {"constant", "linear", "raise"}, default "constant"
            What the curve does beyond the fitted range.

        Returns
        -------
        pandas.DataFrame
            Indexed by the modifier: ``coef``, ``se``, pointwise ``ci_lower`` and ``ci_upper``,
            and ``band_lower`` and ``band_upper``, which hold the whole curve at once.

        References
        ----------
        Marra and Wood (2012). Coverage properties of confidence intervals for generalized additive
        model components. *Scandinavian Journal of Statistics* 39, 53-74.

        Examples
        --------
        >>> results.curve("dose", at=[30, 60], ratio=True).shape
        (2, 6)
        """
        return self._view(name, extrapolate=extrapolate).table(at, alpha, self._ratio(ratio, name))

    def difference(
        self, name_a: str, name_b: str, at: Any = None, alpha: float = 0.05, *, ratio: bool = False
    ) -> pd.DataFrame:
        """Evaluate one curve minus another, such as two levels of a factor.

        Parameters
        ----------
        name_a, name_b : str
            Curves that have the same modifiers.
        at, alpha, ratio
            As in :meth:`curve`.

        Returns
        -------
        pandas.DataFrame
            As from :meth:`curve`.

        Examples
        --------
        >>> results.difference("arm", "dose", at=[50]).index.tolist()
        [50.0]
        """
        return self._view(name_a, name_b).table(at, alpha, self._ratio(ratio, name_a, name_b))

    def derivative(
        self, name: str, at: Any = None, alpha: float = 0.05, *, extrapolate: str = "constant"
    ) -> pd.DataFrame:
        """Evaluate a curve's slope per unit of the modifier; per day, for dates.

        Parameters
        ----------
        name, at, alpha, extrapolate
            As in :meth:`curve`.

        Returns
        -------
        pandas.DataFrame
            As from :meth:`curve`.

        Examples
        --------
        >>> results.derivative("arm", at=[50])["coef"].item() < 0
        True
        """
        self._estimate.layout.find(name).check_one_modifier("a derivative")
        return self._view(name, extrapolate=extrapolate, slope=True).table(at, alpha)

    def contrast(
        self, name: str, u1: Any, u2: Any, alpha: float = 0.05, *, ratio: bool = False
    ) -> pd.Series:
        """Estimate by how much a curve differs between two points.

        Parameters
        ----------
        name, alpha, ratio
            As in :meth:`curve`.
        u1, u2 : float, date or pair
            The result is the curve at the first, less that at the second.

        Returns
        -------
        pandas.Series
            ``coef``, ``se``, ``ci_lower``, ``ci_upper`` and ``pvalue``.

        Examples
        --------
        >>> bool(results.contrast("arm", 30, 70, ratio=True)["ci_lower"] > 1)
        True
        """
        view = self._view(name)
        points = view.smooth.given([u1, u2])
        first, second = view.rows(points)
        found = view.scalar(first - second, np.sum(view.beyond_variance(points)))
        columns = scalar_table(self._analysis, *found, view.df, alpha, self._ratio(ratio, name))
        return pd.Series(columns, dtype=float)

    def average_effect(self, name: str, alpha: float = 0.05, *, ratio: bool = False) -> pd.Series:
        """Estimate a curve's mean over the training rows, on the scale of the link.

        Parameters
        ----------
        name, alpha, ratio
            As in :meth:`curve`.

        Returns
        -------
        pandas.Series
            As from :meth:`contrast`.

        See Also
        --------
        marginal_effect : The same on the scale of the response.

        Examples
        --------
        >>> results.average_effect("dose", ratio=True).index.tolist()
        ['coef', 'se', 'ci_lower', 'ci_upper', 'pvalue']
        """
        position = {name: self._estimate.layout.find(name).constant}
        table = coefficient_table(self._analysis, position, alpha, self._ratio(ratio, name))
        return table.iloc[0].rename(None)

    def significant_ranges(self, name: str, alpha: float = 0.05) -> pd.DataFrame:
        """Find where a curve's simultaneous band excludes zero.

        Parameters
        ----------
        name, alpha
            As in :meth:`curve`.

        Returns
        -------
        pandas.DataFrame
            A row for each range of the modifier: ``start``, ``end`` and ``sign``.

        Examples
        --------
        >>> results.significant_ranges("arm")["sign"].tolist()
        [1]
        """
        self._estimate.layout.find(name).check_one_modifier("a range")
        return self._view(name).nonzero_ranges(alpha)

    def sample_curves(self, name: str, size: int, at: Any = None, seed: int = 0) -> pd.DataFrame:
        """Draw curves from the distribution that gives the pointwise intervals.

        Parameters
        ----------
        name, at
            As in :meth:`curve`.
        size : int
            How many.
        seed : int, default 0
            The same seed gives the same curves at any points.

        Returns
        -------
        pandas.DataFrame
            Indexed by the modifier, with a column for each draw, on the scale of the link.

        Examples
        --------
        An interval for the age at which the treatment does most:

        >>> peak = results.sample_curves("arm", 1000).idxmax()
        >>> bool(peak.quantile(0.975) < 50)
        True
        """
        return self._view(name).sample(size, at, seed)

    def coefficients(self, data: Any, *, extrapolate: str = "constant") -> pd.DataFrame:
        """Add up the curves of each multiplier, at rows of modifiers.

        Parameters
        ----------
        data : DataFrame or mapping of columns
            The modifiers.
        extrapolate
            As in :meth:`curve`.

        Returns
        -------
        pandas.DataFrame
            On the input's index, with the total coefficient of each curved or shrunk column.

        Examples
        --------
        >>> results.coefficients({"age": [30, 60]}).columns.tolist()
        ['1', 'arm[T.treated]', 'dose']
        """
        return total_coefficients(self._estimate, data, extrapolate)

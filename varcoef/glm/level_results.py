"""The part of the results that is about the levels of re() and fe()."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
lazy from matplotlib.axes import Axes

from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.report import level_tables
from varcoef.glm.report.curve_figures import CurveFigures
from varcoef.glm.report.style import Style


class LevelResults:
    _analysis: Analysis
    _estimate: Estimate

    @property
    def variance_components(self) -> pd.Series:
        """The variance of each random effect; for a level's curve, its mean over the rows."""
        return pd.Series(self._estimate.variances, dtype=float)

    @property
    def random_correlations(self) -> dict[str, pd.DataFrame]:
        """By grouping factor, the correlations of its intercept and slopes."""
        pairs = zip(self._estimate.layout.random, self._estimate.level_priors, strict=True)
        return {factor.name: factor.correlations(prior) for factor, prior in pairs}

    @property
    def random_effects(self) -> dict[str, pd.DataFrame]:
        """By grouping factor, the predicted effects of its levels."""
        coef, factors = self._estimate.coef, self._estimate.layout.random
        return {factor.name: factor.labelled(factor.values(coef)) for factor in factors}

    @property
    def random_effects_se(self) -> dict[str, pd.DataFrame]:
        """The errors of ``random_effects``, with the doubt about the coefficients included."""
        return level_tables.random_errors(self._analysis)

    @property
    def fixed_effects(self) -> dict[str, pd.Series]:
        """By factor of ``fe()``, the effects of its levels.

        The factor with the most levels holds the intercept, and the others' first level is zero.
        """
        return level_tables.fixed_effects(self._estimate)

    def level_curves(self, name: str, at: Any = None, *, group: str | None = None) -> pd.DataFrame:
        """Evaluate a curve for each level: the population's, plus the level's random effects.

        Parameters
        ----------
        name : str
            The population's curve, such as ``"vc(1, t)"``.
        at : array_like, optional
            Values of the modifier. By default a grid over the range.
        group : str, optional
            The grouping factor, if several have effects on this curve.

        Returns
        -------
        pandas.DataFrame
            Indexed by the modifier, with a column for each level.

        Examples
        --------
        >>> mixed = GLMVaryingCoef.from_formula("score ~ vc(1, age) + re(clinic)", trial).fit()
        >>> mixed.level_curves("vc(1, age)", at=[50]).shape
        (1, 40)
        """
        return level_tables.level_curves(self._estimate, name, at, group)

    def plot_level_curves(
        self,
        name: str,
        ax: Axes | None = None,
        *,
        group: str | None = None,
        alpha: float = 0.05,
        labels: Mapping[str, str] | None = None,
        bands: str | bool = "auto",
    ) -> Any:
        """Draw :meth:`level_curves` around the population's.

        Parameters
        ----------
        name, group
            As there.
        ax, alpha, labels, bands
            As in :meth:`plot_curve`.

        Returns
        -------
        matplotlib.figure.Figure, or ``ax`` if that is given

        Examples
        --------
        >>> mixed = GLMVaryingCoef.from_formula("score ~ vc(1, age) + re(clinic)", trial).fit()
        >>> figure = mixed.plot_level_curves("vc(1, age)")
        """
        return CurveFigures(self._analysis, Style(labels, bands, alpha)).by_level(name, ax, group)

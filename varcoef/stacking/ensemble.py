"""The parameters and tags of an estimator that has named members."""

from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils import Tags, get_tags


class Ensemble(BaseEstimator):
    """An estimator whose ``estimators`` can be reached as ``name`` and ``name__parameter``."""

    estimators: Any

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters.

        Parameters
        ----------
        deep : bool, default True
            Add each member of ``estimators`` as ``name``, and its own as ``name__parameter``.

        Returns
        -------
        dict
            Values by name.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> from varcoef.stacking import DynamicStackingClassifier
        >>> ensemble = DynamicStackingClassifier([("tree", DecisionTreeClassifier(max_depth=3))])
        >>> ensemble.get_params()["tree__max_depth"]
        3
        """
        params = super().get_params(deep=deep)
        for name, member in member_pairs(self.estimators) if deep else []:
            params[name] = member
            if isinstance(member, BaseEstimator):
                params.update({f"{name}__{k}": v for k, v in member.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, the members' included.

        Parameters
        ----------
        **params
            Named as in :meth:`get_params`. ``name=estimator`` replaces a member, and
            ``name="drop"`` omits it.

        Returns
        -------
        self

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> from varcoef.stacking import DynamicStackingClassifier
        >>> ensemble = DynamicStackingClassifier([("tree", DecisionTreeClassifier(max_depth=3))])
        >>> ensemble.set_params(tree__max_depth=5).get_params()["tree__max_depth"]
        5
        """
        self.estimators = params.pop("estimators", self.estimators)
        pairs = member_pairs(self.estimators)
        if any(name in params for name, _ in pairs):
            self.estimators = [(name, params.pop(name, member)) for name, member in pairs]
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = [
            get_tags(member).input_tags
            for _, member in member_pairs(self.estimators)
            if isinstance(member, BaseEstimator)
        ]
        tags.input_tags.sparse = all(accepted.sparse for accepted in inputs)
        tags.input_tags.allow_nan = all(accepted.allow_nan for accepted in inputs)
        tags.target_tags.required = True
        return tags


def member_pairs(estimators: Any) -> list[tuple[str, Any]]:
    """Return the members, or nothing if they are malformed: only ``fit`` may complain."""
    well_formed = isinstance(estimators, list | tuple) and all(
        isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)
        for pair in estimators
    )
    return list(estimators) if well_formed else []

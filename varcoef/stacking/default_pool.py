"""The default members of sequential stacking."""

from typing import Any

from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from varcoef.stacking.table_encoder import TableEncoder
from varcoef.stacking.weighted_neighbors import WeightedNeighbors


def default_members() -> list[tuple[str, Any]]:
    """Give a tree, naive Bayes and nearest neighbours that take any table as it is.

    Returns
    -------
    list of (str, estimator)
        Each is a pipeline that starts with a :class:`TableEncoder`.

    Examples
    --------
    >>> from varcoef.stacking import default_members
    >>> [name for name, _ in default_members()]
    ['tree', 'bayes', 'neighbors']
    """
    return [(name, make_pipeline(TableEncoder(), member)) for name, member in numeric_members()]


def numeric_members() -> list[tuple[str, Any]]:
    """Return the default members without their encoder."""
    return [
        # Fully grown, a tree would make no errors for the next member to attend to.
        ("tree", DecisionTreeClassifier(criterion="entropy", min_samples_leaf=5)),
        # An indicator that is constant within a class would have a variance of almost zero.
        ("bayes", GaussianNB(var_smoothing=0.05)),
        # Last, because the last member need not predict all of its own training rows.
        ("neighbors", WeightedNeighbors()),
    ]

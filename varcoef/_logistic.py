"""scikit-learn's logistic regression, whose penalty was given as C = 1 / alpha before 1.10."""

from typing import Any

from sklearn.linear_model import LogisticRegression


def logistic_regression(alpha: float, **options: Any) -> LogisticRegression:
    model = LogisticRegression(**options)
    strength = {"alpha": alpha} if "alpha" in model.get_params() else {"C": 1 / alpha}
    return model.set_params(**strength)

"""Stacked ensembles as scikit-learn estimators."""

from varcoef.stacking.boosting import SequentialBoostedFeatures
from varcoef.stacking.combiners import LinearCombiner, OneVsAllCombiner, SoftmaxCombiner
from varcoef.stacking.default_pool import default_members
from varcoef.stacking.dynamic_classifier import DynamicStackingClassifier
from varcoef.stacking.dynamic_regressor import DynamicStackingRegressor
from varcoef.stacking.estimators import VaryingCoefClassifier, VaryingCoefRegressor
from varcoef.stacking.level0 import out_of_fold_features
from varcoef.stacking.selection import RelevantColumns
from varcoef.stacking.sequential import SequentialStackingClassifier
from varcoef.stacking.table_encoder import TableEncoder

__all__ = [
    "DynamicStackingClassifier",
    "DynamicStackingRegressor",
    "LinearCombiner",
    "OneVsAllCombiner",
    "RelevantColumns",
    "SequentialBoostedFeatures",
    "SequentialStackingClassifier",
    "SoftmaxCombiner",
    "TableEncoder",
    "VaryingCoefClassifier",
    "VaryingCoefRegressor",
    "default_members",
    "out_of_fold_features",
]

"""Node classification: relational classifiers, centrality, and stacks of both kinds of evidence."""

from varcoef.network.classify import classify_nodes
from varcoef.network.closeness import closeness_centrality
from varcoef.network.collective import gibbs_sampling, iterative_classification, relaxation_labeling
from varcoef.network.features import level0_features
from varcoef.network.node_regression import NodeRegression
from varcoef.network.profile import AccuracyProfile, accuracy_profile
from varcoef.network.regress import regress_nodes
from varcoef.network.relational import wvrn
from varcoef.network.result import NodeClassification

__all__ = [
    "AccuracyProfile",
    "NodeClassification",
    "NodeRegression",
    "accuracy_profile",
    "classify_nodes",
    "closeness_centrality",
    "gibbs_sampling",
    "iterative_classification",
    "level0_features",
    "regress_nodes",
    "relaxation_labeling",
    "wvrn",
]

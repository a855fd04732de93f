"""Level-1 models: the members' predictions, with weights that vary with the modifiers."""

from varcoef.stacking.combiners.combiner import BASIS_SIZE
from varcoef.stacking.combiners.linear import LinearCombiner
from varcoef.stacking.combiners.one_vs_all import OneVsAllCombiner
from varcoef.stacking.combiners.softmax import SoftmaxCombiner

__all__ = ["BASIS_SIZE", "LinearCombiner", "OneVsAllCombiner", "SoftmaxCombiner"]

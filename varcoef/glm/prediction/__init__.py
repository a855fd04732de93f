"""Predictions for new rows or the training rows, and their intervals."""

from varcoef.glm.prediction.prediction_results import PredictionResults

__all__ = ["PredictionResults"]

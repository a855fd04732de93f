"""What results report and files hold, as plain data without the training rows."""

from varcoef.glm.record.finding import Finding

__all__ = ["Finding"]

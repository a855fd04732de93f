"""From a fit to what is reported of it: estimate, covariance, tests and diagnostics."""

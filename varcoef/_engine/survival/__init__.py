"""Cox's partial likelihood, with coefficients that may change over follow-up."""

"""Tables, the summary and figures."""

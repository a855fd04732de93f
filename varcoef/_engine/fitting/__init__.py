"""The fitting loop, which alternates passes over the rows with choices of the penalty."""

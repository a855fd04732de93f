"""Encoded rows, the partitions that hold them, and summaries that add over partitions."""

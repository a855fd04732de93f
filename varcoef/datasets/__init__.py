"""Simulated data with a known truth, and public tables and networks."""

from varcoef.datasets.networks import Network, load_network, network_names
from varcoef.datasets.simulation import (
    dynamic_stacking_probability,
    make_dynamic_stacking,
    make_trial,
)
from varcoef.datasets.split_formats import Splits
from varcoef.datasets.splits import load_splits, split_names
from varcoef.datasets.tables import load_table, table_names

__all__ = [
    "Network",
    "Splits",
    "dynamic_stacking_probability",
    "load_network",
    "load_splits",
    "load_table",
    "make_dynamic_stacking",
    "make_trial",
    "network_names",
    "split_names",
    "table_names",
]

"""From the argument ``modifier`` to named functions of a round."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from varcoef._progress import Progress
from varcoef.network import members
from varcoef.network.centrality import CENTRALITIES, read_modifier
from varcoef.network.pool import listed
from varcoef.network.rounds import Member, Round
from varcoef.network.views import Views
from varcoef.stacking.formulas import unused_name


def read_modifiers(
    modifiers: Iterable[Any], views: Views, taken: Iterable[str], seed: int, progress: Progress
) -> tuple[dict[str, Member], list[str]]:
    """Resolve modifiers, under names not yet taken; also return notes on approximations."""
    found: dict[str, Member] = {}
    notes = []
    for modifier in modifiers:
        if isinstance(modifier, str) and modifier in DERIVED_MODIFIERS:
            name, function = modifier, DERIVED_MODIFIERS[modifier]
        elif isinstance(modifier, str) and modifier not in CENTRALITIES:
            raise ValueError(
                f"A modifier is one of {listed([*CENTRALITIES, *DERIVED_MODIFIERS])}, or a "
                f"Series by node, not {modifier!r}."
            )
        else:
            fixed = read_modifier(views.topology, modifier, seed, progress)
            name, function = fixed.name, partial(_at_targets, fixed.values)
            notes += [fixed.note] if fixed.note else []
        found[unused_name(name, [*taken, *found])] = function
    return found, notes


def _at_targets(values: np.ndarray, this: Round) -> np.ndarray:
    return values[this.targets]


def _neighbour_degree(this: Round) -> np.ndarray:
    """The geometric mean of the neighbours' degrees, roughly."""
    return np.expm1(this.views.degrees[this.targets, 1])


def _similarity(this: Round) -> np.ndarray:
    """The cosine between a node's features and the mean of its neighbours'."""
    own, near = (normalize(this.views.hops[this.targets, hop]) for hop in (0, 1))
    return np.einsum("ij,ij->i", own, near)


DERIVED_MODIFIERS: dict[str, Member] = {
    "label_mass": members.label_mass,
    "neighbor_degree": _neighbour_degree,
    "similarity": _similarity,
}

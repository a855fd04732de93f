"""Run a pool of members out of fold, and keep what it takes to run them on another graph."""

import pickle
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from varcoef._progress import Progress
from varcoef.network.adjacency import GraphLike, read_topology
from varcoef.network.modifiers import read_modifiers
from varcoef.network.node_data import UNKNOWN, Labels, check_seed, given_by_node, positions
from varcoef.network.rounds import Member, Round, Task, cross_fit, node_folds
from varcoef.network.views import Views
from varcoef.stacking.folds import Fold

MEMBER_FOLDS = 10
ENOUGH_ROWS = 20_000  # held-out nodes; further folds would not change the weights
AUTO_MODIFIERS = ("degree", "similarity")
ROWS_PER_CURVE = 75  # with fewer held-out nodes, curves predict worse than constant weights


@dataclass(frozen=True, eq=False)
class Pool:
    """The members, as they were fitted to all labels."""

    members: dict[str, Member]
    modifiers: list[Any]  # as the user gives them
    learned: dict[str, Any]
    models: dict[Any, Any]
    known: pd.Series  # by node
    n_relations: int
    weight: str | None
    seed: int

    def __getstate__(self) -> dict[str, Any]:
        """A function that cannot be pickled is left out, so that the rest of a result still can."""
        members = {
            name: own if _can_be_pickled(own) else None for name, own in self.members.items()
        }
        return vars(self) | {"members": members}

    def read(self, G: GraphLike, features: Any, given: Any, what: str) -> tuple[Views, pd.Series]:
        """Return another graph's views, and what is known of its nodes by their positions."""
        if lost := [name for name, member in self.members.items() if member is None]:
            raise ValueError(
                f"The member {lost[0]!r} could not be pickled, so this result cannot predict. "
                "Define it at the top level of a module, and fit again."
            )
        if (features is None) == ("table" in self.learned):
            had = "had features: give them" if features is None else "had no features"
            raise ValueError(f"The fit {had}.")
        topology = read_topology(G, self.weight, features, given)
        if len(topology.arcs) != self.n_relations:
            raise ValueError(f"G must have {self.n_relations} relations, as in the fit.")
        if given is None:
            known = self.known[topology.nodes.get_indexer(self.known.index) >= 0]
            if known.empty and features is None:
                raise ValueError(
                    f"G has none of the fit's known nodes, such as {self.known.index[:1].item()!r},"
                    f" and there are no features. Check the type of its ids, or give {what}=."
                )
        else:
            known = given_by_node(G, given, what)
        views = Views.of(topology, features, self.seed, dict(self.learned))
        return views, known.set_axis(positions(topology, known, what))

    def _with_own(self, given: Any) -> list[Any]:
        """Replace the user's own modifiers, under the names that they had."""
        if given is None:
            return self.modifiers
        new = [*given] if isinstance(given, list | tuple) else [given]
        places = [i for i, each in enumerate(self.modifiers) if not isinstance(each, str)]
        if len(new) != len(places):
            raise ValueError(f"modifier= takes a Series for each of the fit's own {len(places)}.")
        found = list(self.modifiers)
        for i, values in zip(places, new, strict=True):
            found[i] = pd.Series(values).rename(getattr(found[i], "name", None))
        return found

    def run(
        self, G: GraphLike, views: Views, labels: Labels, own: Any
    ) -> tuple[dict, pd.DataFrame]:
        """Return the outputs of the members and the modifiers, for the unlabelled nodes."""
        task = Task(G, views, labels, [], self.seed, self.models)
        this = Round(task, labels, np.flatnonzero(labels.codes == UNKNOWN), final=True)
        modifiers, _ = read_modifiers(self._with_own(own), views, self.members, self.seed, False)
        places = {name: function(this).astype(float) for name, function in modifiers.items()}
        outputs = {name: member(this) for name, member in self.members.items()}
        return outputs, pd.DataFrame(places, index=pd.RangeIndex(this.targets.size))


class CrossFit(NamedTuple):
    pool: Pool
    outputs: dict[str, np.ndarray]  # for all nodes, and out of fold for those that were held out
    places: pd.DataFrame  # the modifiers, likewise
    held_out: np.ndarray  # in the order of the nodes
    notes: list[str]


def check_options(seed: Any, n_jobs: Any) -> None:
    check_seed(seed)
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of threads, -1 or None, not {n_jobs!r}.")


def run_pool(
    G: GraphLike,
    views: Views,
    labels: Labels,
    known: pd.Series,
    members: dict[str, Member],
    modifier: Any,
    weight: str | None,
    n_jobs: int | None,
    progress: Progress,
    automatic: tuple[str, ...] = AUTO_MODIFIERS,
) -> CrossFit:
    folds, seed = _folds(labels, views.seed), views.seed
    used = folds[: np.searchsorted(np.cumsum([test.size for _, test in folds]), ENOUGH_ROWS) + 1]
    held_out = np.sort(np.concatenate([np.empty(0, int), *(test for _, test in used)]))
    if isinstance(modifier, str) and modifier == "auto":
        chosen = [*automatic[: held_out.size // (ROWS_PER_CURVE * len(members))]]
    else:
        chosen = [*modifier] if isinstance(modifier, list | tuple) else [modifier]
    chosen = [] if modifier is None else chosen
    modifiers, notes = read_modifiers(chosen, views, members, seed, progress)
    task = Task(G, views, labels, folds, seed)
    outputs = cross_fit(task, members | modifiers, used, n_jobs, progress)
    columns = {name: outputs.pop(name).astype(float) for name in modifiers}
    if "table" in views.learned:
        notes.append(views.learned["table"].description)
    if views.learned.get("directed"):
        notes.append("The direction of the edges is used.")
    n_relations = len(views.topology.arcs)
    pool = Pool(members, chosen, views.learned, task.models, known, n_relations, weight, seed)
    places = pd.DataFrame(columns, index=pd.RangeIndex(labels.codes.size))
    return CrossFit(pool, outputs, places, held_out, notes)


def _folds(labels: Labels, seed: int) -> list[Fold]:
    # Hiding the only node of a class would teach the combiner that every member is blind to it.
    known = labels.known
    size = np.bincount(labels.codes[known])[labels.codes[known]]
    if size.max() < 2:
        return []
    return node_folds(min(MEMBER_FOLDS, size.max()), labels, known[size > 1], seed)


def _can_be_pickled(member: Member) -> bool:
    try:
        pickle.dumps(member)
    except AttributeError, pickle.PicklingError:
        return False
    return True

"""Cross-fitting on a graph: a fold's nodes stay, and its labels are hidden from everything."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from varcoef._progress import Progress, progress_bar
from varcoef.network.adjacency import GraphLike
from varcoef.network.node_data import Labels
from varcoef.network.views import Views
from varcoef.stacking.folds import Fold, make_folds
from varcoef.stacking.held_out import assemble


@dataclass(frozen=True, eq=False)
class Task:
    """What all rounds share."""

    G: GraphLike  # as given, for the user's own members
    views: Views
    labels: Labels
    folds: list[Fold]  # in node numbers
    seed: int
    models: dict = field(default_factory=dict)  # fitted to all labels; given, for another graph
    memo: dict = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Round:
    """One pass of the members: the labels they may see, and the nodes they must predict."""

    task: Task
    labels: Labels
    targets: np.ndarray
    final: bool = False  # no label is hidden
    memo: dict = field(default_factory=dict)

    @property
    def views(self) -> Views:
        return self.task.views

    def model[T](self, key: Any, fit: Callable[[], T]) -> T:
        """Fit a model, or take the one that the final round keeps."""
        models = self.task.models if self.final else {}
        if key not in models:
            models[key] = fit()
        return models[key]


# A member, or a modifier that depends on labels: it returns a row for each of the round's targets.
type Member = Callable[[Round], np.ndarray]


def once[T](function: Callable[[Any], T]) -> Callable[[Any], T]:
    """Remember a function of a task or round in that object, so that members can share it."""

    def remembered(owner: Task | Round) -> T:
        if function not in owner.memo:
            owner.memo[function] = function(owner)
        return owner.memo[function]

    return remembered


def node_folds(cv: Any, labels: Labels, nodes: np.ndarray, seed: int) -> list[Fold]:
    """Split labelled ``nodes``; the other labelled nodes stay visible in every fold."""
    always = np.setdiff1d(labels.known, nodes)
    folds = make_folds(cv, nodes[:, None], labels.as_target()[nodes], None, seed, classify=True)
    return [(np.union1d(nodes[train], always), nodes[test]) for train, test in folds]


def cross_fit[T](
    task: Task,
    members: Mapping[T, Member],
    folds: list[Fold],
    n_jobs: int | None,
    progress: Progress,
) -> dict[T, np.ndarray]:
    """Run members for all nodes: out-of-fold where labelled (NaN if never held out)."""
    known, lock = task.labels.known, Lock()

    def run(train: np.ndarray, targets: np.ndarray) -> dict[T, np.ndarray]:
        this = Round(task, task.labels.hide(np.setdiff1d(known, train)), targets, train is known)
        outputs = {}
        for name, member in members.items():
            outputs[name] = member(this)
            with lock:
                advance()
        return outputs

    with progress_bar(progress, "Fitting members", len(members) * (1 + len(folds))) as advance:
        # The round with all labels goes first and alone: it builds the views that folds share.
        outputs = run(known, np.arange(task.labels.codes.size))
        held_out = Parallel(n_jobs, require="sharedmem")(delayed(run)(*fold) for fold in folds)

    among_known = [(train, np.searchsorted(known, test)) for train, test in folds]
    for name, output in outputs.items():
        outputs[name] = output = output.astype(np.result_type(output, np.float32))
        parts = [results[name] for results in held_out]
        output[known] = assemble(among_known, parts, known.size) if folds else np.nan
    return outputs

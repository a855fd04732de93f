"""The inverse of the level effects' information, as far as rows and single levels need it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.level_sums import block_diagonal, blockwise

PRODUCT_VALUES = 1_000_000  # in one dense product with the core


@dataclass(frozen=True, eq=False)
class LevelCovariance:
    """The leading factors are held level by level, and the effects of the others in one matrix."""

    blocks: tuple[Array, ...] = ()  # the variance of each level's effects, (n_levels, r, r)
    links: tuple[Any, ...] = ()  # how those effects fall as the later factors' rise; sparse
    core: Matrix = field(default_factory=lambda: np.zeros((0, 0)))

    def before(self, inverse: Array, links: Any) -> LevelCovariance:
        """Put a factor in front, whose effects have this variance given the later ones."""
        r, blocks = inverse.shape[1], inverse.copy()
        by_effect = [links[i::r] for i in range(r)] if r > 1 and links.nnz else [links]
        for i, j in zip(*np.tril_indices(r if links.nnz else 0), strict=True):
            blocks[:, i, j] += self.forms(by_effect[i], by_effect[j])
            blocks[:, j, i] = blocks[:, i, j]
        return LevelCovariance((blocks, *self.blocks), (links, *self.links), self.core)

    @property
    def is_unlinked(self) -> bool:
        """Whether all levels are independent, so that ``blocks`` say everything."""
        return not len(self.core) and not any(own.nnz for own in self.links)

    @cached_property
    def _leading(self) -> Any:
        return block_diagonal(self.blocks[:1])

    @cached_property
    def _later(self) -> LevelCovariance:
        return LevelCovariance(self.blocks[1:], self.links[1:], self.core)

    def forms(self, left: Any, right: Any) -> Vector:
        """Return the covariance of each sparse row of ``left`` with the same row of ``right``.

        A row has one level of each factor. It is quicker with the sparser of the two on the left.
        """
        if not self.blocks:
            size = 1 + PRODUCT_VALUES // len(self.core)
            parts = (slice(start, start + size) for start in range(0, left.shape[0], size))
            return np.concatenate([_sums(right[part], left[part] @ self.core) for part in parts])
        (links, *_), size = self.links, self._leading.shape[0]
        if not links.shape[1]:
            return _sums(right, left @ self._leading)
        own, later = left[:, :size], left[:, size:]
        if left is right:
            through = self._later.forms(later, later - 2 * (own @ links))
            return _sums(own, own @ self._leading) + through
        other_own, other_later = right[:, :size], right[:, size:]
        through = self._later.forms(later, other_later - other_own @ links)
        through -= self._later.forms(other_later, own @ links)
        return _sums(other_own, own @ self._leading) + through

    def weighed(self, sums: Matrix) -> tuple[Matrix, Matrix]:
        """Return A and B such that A B' is the covariance of any sums of single effects."""
        if not self.blocks:
            return sums @ self.core, sums
        (links, *_), alone = self.links, self.blocks[0].ravel()
        own, later = np.hsplit(sums, [len(alone)])
        if not links.shape[1]:
            return own * alone, own
        left, right = self._later.weighed(later - own @ links)
        given_later = alone - self._later.forms(links, links) if links.nnz else alone
        return np.hstack([own * given_later, left]), np.hstack([own, right])

    def by_level(self, shapes: Sequence[tuple[int, int]]) -> list[Array]:
        """Return for each factor the variance of each level's effects, (n_levels, r, r)."""
        found, start = list(self.blocks), 0
        for n_levels, r in shapes[len(found) :]:
            index = start + np.arange(n_levels * r).reshape(n_levels, r)
            found.append(self.core[index[:, :, None], index[:, None, :]])
            start += n_levels * r
        return found

    def of_multiples(self, roots: Sequence[Matrix], shapes: Sequence[Any]) -> LevelCovariance:
        """Return the covariance after each level's effects are multiplied by its factor's root."""

        def repeated(matrices: Sequence[Matrix], first: int) -> Any:
            pairs = zip(matrices, shapes[first:], strict=False)
            return block_diagonal([np.broadcast_to(m, (n, r, r)) for m, (n, r) in pairs])

        count, inverses = len(self.blocks), [np.linalg.inv(root) for root in roots]
        blocks = (root @ own @ root.T for root, own in zip(roots, self.blocks, strict=False))
        links = (
            repeated([roots[k]], k) @ own @ repeated(inverses[k + 1 :], k + 1) if own.nnz else own
            for k, own in enumerate(self.links)
        )
        core = blockwise(roots[count:], shapes[count:], self.core)
        core = blockwise(roots[count:], shapes[count:], core.T)
        return LevelCovariance(tuple(blocks), tuple(links), core)


def unlinked(blocks: Sequence[Array]) -> LevelCovariance:
    """Return the covariance of levels that are all independent."""
    sizes = [len(own) * own.shape[1] for own in blocks]
    links = (sparse.csr_array((size, sum(sizes[k + 1 :]))) for k, size in enumerate(sizes))
    return LevelCovariance(tuple(blocks), tuple(links))


def _sums(rows: Any, other: Any) -> Vector:
    return np.asarray(rows.multiply(other).sum(axis=1)).ravel()

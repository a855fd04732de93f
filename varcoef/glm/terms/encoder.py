"""Turn a table into the engine's rows, with all that was learned from the training data."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Array, Vector
from varcoef._engine.design.basis import CONSTANT, Basis, indicators
from varcoef._engine.design.block import Block
from varcoef._engine.design.design import Design
from varcoef._engine.rows.block_rows import BlockRows
from varcoef._engine.rows.rows import Rows
from varcoef.glm.data.columns import Values, as_labels, as_numbers, single_column
from varcoef.glm.data.expression import Expression, evaluated
from varcoef.glm.data.factors import inputs, required
from varcoef.glm.data.labels import level_codes
from varcoef.glm.data.roles import Roles
from varcoef.glm.data.table import Table, read_table
from varcoef.glm.formula.quoting import CROSSING, grouping_name
from varcoef.glm.terms.axis import WITHIN, Axis
from varcoef.glm.terms.block_columns import BlockColumns
from varcoef.glm.terms.column import INTERCEPT, Column
from varcoef.glm.terms.level_columns import LevelColumns
from varcoef.glm.terms.slots import filled_slots, slot_sizes


@dataclass(frozen=True, eq=False)
class Encoder:
    expressions: dict[str, Expression]  # by code
    levels: dict[str, pd.Index]  # of the categorical ones
    widths: dict[str, int]  # of the numeric ones
    library: dict[str, Any]  # the functions that the expressions call
    roles: Roles  # the codes of those that a prediction needs
    blocks: tuple[BlockColumns, ...]
    level_columns: tuple[LevelColumns, ...]  # of the grouping factors that the engine eliminates
    absorbs: bool  # whether those are of fe()
    predictors: range  # as the family has them
    curves: dict[tuple[int, Column], str | None]  # shapes by block and column, in written order
    shrunk: dict[str, list[Column]]  # by term
    clock: tuple[str, Axis] | None = None  # the factor over which errors are correlated
    submodels: dict[str, range] = field(default_factory=dict)  # the predictors of each
    baseline: str | None = None  # the factor whose levels each have their own hazard

    def entered(self, block: BlockColumns) -> range:
        return self.submodels[block.submodel] if block.submodel else self.predictors

    def basis(self, block: BlockColumns) -> Basis:
        if block.smooth is not None:
            return block.smooth.basis
        return CONSTANT if block.grouping is None else indicators(len(self.levels[block.grouping]))

    @cached_property
    def design(self) -> Design:
        """The design before any column is centred."""
        blocks = tuple(
            Block(
                self.basis(b),
                np.zeros(len(b.own)),
                len(b.shared),
                self.entered(b),
                b.over_follow_up,
                () if b.grouping else slot_sizes(b.own, self.levels),
            )
            for b in self.blocks
        )
        m = len(self.predictors)
        factors = (own.factor(len(self.levels[own.grouping]), m) for own in self.level_columns)
        return Design(blocks, self.predictors, tuple(factors), self.absorbs)

    @cached_property
    def only_in_random_effects(self) -> set[str]:
        """The factors that no other term reads; the strata of a baseline hazard too."""
        others = set(self.roles.filled().values())
        for block in (block for block in self.blocks if block.grouping is None):
            others |= {part.code for column in block.columns for part in column.parts}
            others |= set(block.smooth.modifiers if block.smooth else ())
        return set() if self.absorbs else self.expressions.keys() - others

    @cached_property
    def in_terms(self) -> set[str]:
        """The factors that some term reads."""
        effects = [effect for own in self.level_columns for effect in own.effects]
        columns = [
            *(c for block in self.blocks for c in block.columns),
            *(e.column for e in effects),
        ]
        smooths = [each.smooth for each in (*self.blocks, *effects) if each.smooth]  # type: ignore[attr-defined]
        groupings = [each.grouping for each in (*self.blocks, *self.level_columns)]  # type: ignore[attr-defined]
        codes = {part.code for column in columns for part in column.parts}
        return codes.union(filter(None, groupings), *(smooth.modifiers for smooth in smooths))

    def is_factor(self, column: Column) -> bool:
        """Whether a column is made of levels alone, and is one of a set that adds up to 1."""
        levels_alone = bool(column.parts) and all(p.code in self.levels for p in column.parts)
        return levels_alone and not self.is_contrast(column)

    def is_baseline(self, column: Column) -> bool:
        """Whether its curve is the intercept's, or that of a level."""
        return not column.parts or self.is_factor(column)

    def reference(self, code: str, columns: Iterable[Column]) -> int | None:
        """Return the one level of a factor that none of these columns codes, if there is one."""
        coded = {part.position for column in columns for part in column.parts if part.code == code}
        left = [i for i in range(len(self.levels[code])) if i not in coded]
        return left[0] if len(left) == 1 else None

    @property
    def follow_up_starts(self) -> dict[str, float]:
        """The least value of each modifier that is the time at risk."""
        smooths = [block.smooth for block in self.blocks if block.smooth and block.over_follow_up]
        return {smooth.modifiers[0]: smooth.axes[0].lower for smooth in smooths}

    def is_contrast(self, column: Column) -> bool:
        """Whether a curve's multiplier sets a level against another, which has no curve."""
        return column in self._contrasts

    @cached_property
    def _contrasts(self) -> set[Column]:
        by_term: dict[Any, list[Column]] = {}
        for block, column in self.curves:
            by_term.setdefault((block, column.term), []).append(column)
        found = set()
        for columns in (columns for columns in by_term.values() if self.has_factor(columns[0])):
            codes = [part.code for part in columns[0].parts]
            sizes = (len(self.levels[c]) if c in self.levels else self.widths[c] for c in codes)
            if len(columns) < prod(sizes) and not columns[0].shared:
                found.update(columns)
        return found

    def has_factor(self, column: Column) -> bool:
        return any(part.code in self.levels for part in column.parts)

    def inputs(self, codes: Iterable[str]) -> list[str]:
        """Return the columns of the data that some factors read."""
        return inputs(self.expressions[code] for code in codes)

    def evaluate(
        self, data: Any, codes: Iterable[str], extra: Mapping[str, Any], extrapolate: str
    ) -> Table:
        """Return some factors by code, for the new rows that are complete."""
        expressions = {code: self.expressions[code] for code in codes}
        for expression in expressions.values():
            if not expression.rowwise:
                raise expression.needs_all_rows()
        table = read_table(data, self.inputs(expressions), extra)
        table = table.complete_in(required(expressions.values()), "drop")
        return evaluated(expressions, table, self.library, extrapolate) if len(table) else table

    def _arrays(
        self, values: Mapping[str, Values], new_allowed: Collection[Any]
    ) -> dict[str, Array]:
        arrays = {}
        for code, fitted in ((c, levels) for c, levels in self.levels.items() if c in values):
            labels = as_labels(values[code], code)
            name = grouping_name(code) if CROSSING in code else code
            arrays[code] = level_codes(labels, fitted, name, code in new_allowed)
        for code, width in ((c, width) for c, width in self.widths.items() if c in values):
            arrays[code] = as_numbers(values[code], code, "this term")
            if arrays[code].shape[1:] != ((width,) if width > 1 else ()):
                raise ValueError(f"{code} must have {width} columns, as it had in the fit.")
        return arrays

    def rows(
        self, values: Mapping[str, Values], n: int, extrapolate: str, random_effects: bool = True
    ) -> Rows:
        """Without ``random_effects``, the factors that only they read may be absent."""
        columns = [column for block in self.blocks for column in block.own]
        columns += [effect.column for own in self.level_columns for effect in own.effects]
        groupings = {self.roles.groups, *(block.grouping for block in self.blocks)}
        groupings |= {own.grouping for own in self.level_columns if not self.absorbs}
        arrays = self._arrays(values, groupings - {p.code for c in columns for p in c.parts})

        def matrix(columns: tuple[Column, ...], *predictors: int) -> Array:
            if columns == (INTERCEPT,):
                return np.broadcast_to(1.0, (1, n))  # which needs no memory
            out = np.empty((len(columns), *predictors, n))
            for column, target in zip(columns, out, strict=True):
                column.fill(target, arrays, self.levels)
            return out

        blocks = []
        for block, laid_out in zip(self.blocks, self.design.blocks, strict=True):
            cell = t = None
            if (smooth := block.smooth) is not None:
                # The axis of follow-up spans the events alone.
                beyond = (
                    "constant" if block.over_follow_up and extrapolate == WITHIN else extrapolate
                )
                cell, t = smooth.basis.locate(smooth.places(smooth.read(values), beyond))
            elif block.grouping is not None and not random_effects:
                blocks.append(self._of_no_level(block, n))
                continue
            elif block.grouping is not None:
                known = arrays[block.grouping].astype(np.int32)
                cell = np.where(known < 0, len(self.levels[block.grouping]), known)
            shared = matrix(block.shared, self.predictors.stop) if block.shared else None
            if laid_out.slots:
                held, slots = filled_slots(block.own, laid_out.slots, arrays, self.levels, n)
                blocks.append(BlockRows(held, shared, cell, t, slots=slots))
            else:
                blocks.append(BlockRows(matrix(block.own), shared, cell, t))
        rows = Rows(tuple(blocks), offset=self._offset(values))
        if self.baseline in arrays:
            rows = rows._replace(baseline=arrays[self.baseline].astype(np.intp))
        if not self.level_columns:
            return rows
        if not (random_effects or self.absorbs):
            return self.without_random_effects(rows)
        z = [
            own.with_curves(matrix(tuple(e.column for e in own.effects)), values, extrapolate)
            for own in self.level_columns
        ]
        level = np.array([arrays[own.grouping] for own in self.level_columns], np.intp)
        return rows._replace(level=level, level_z=z[0] if len(z) == 1 else np.vstack(z))

    def without_random_effects(self, rows: Rows) -> Rows:
        pairs = zip(self.blocks, rows.blocks, strict=True)
        blocks = (part if b.grouping is None else self._of_no_level(b, rows.n) for b, part in pairs)
        rows, factors = rows._replace(blocks=tuple(blocks)), self.design.factors
        if not self.design.has_random_effects:
            return rows
        z = np.zeros((sum(factor.n_columns for factor in factors), rows.n))
        return rows._replace(level=np.full((len(factors), rows.n), -1), level_z=z)

    def _of_no_level(self, block: BlockColumns, n: int) -> BlockRows:
        cell = np.full(n, len(self.levels[str(block.grouping)]))
        return BlockRows(np.zeros((len(block.own), n)), cell=cell)

    def times(self, values: Mapping[str, Values]) -> Vector | None:
        return None if self.clock is None else self.clock[1].read(values[self.clock[0]])

    def with_times(self, rows: Rows, values: Mapping[str, Values]) -> Rows:
        """Add each row's time, and its series; -1 for one that the fit never saw."""
        if (code := self.roles.groups) is not None:
            labels = as_labels(values[code], code)
            rows = rows._replace(cluster=level_codes(labels, self.levels[code], code, True))
        return rows._replace(time=self.times(values))

    def with_distances(self, rows: Rows, values: Mapping[str, Values]) -> Rows:
        """Add how far beyond the fitted range each row lies."""
        blocks = (
            part._replace(beyond=block.smooth and block.smooth.beyond(block.smooth.read(values)))
            for block, part in zip(self.blocks, rows.blocks, strict=True)
        )
        return rows._replace(blocks=tuple(blocks))

    def _offset(self, values: Mapping[str, Values]) -> Vector | None:
        total = None
        for role, code in self.roles._replace(time=None, groups=None).filled().items():
            (name,) = self.inputs([code])
            part = single_column(values[code], name, f"the {role}").astype(float)
            if role == "exposure":
                if part.min(initial=1) <= 0:
                    raise ValueError(
                        f"An exposure must be above zero, but {name} holds {part.min():g}. Drop "
                        "rows that were never exposed."
                    )
                part = np.log(part)
            total = part if total is None else total + part
        return total

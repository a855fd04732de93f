"""Name the engine's coefficients, and map them to the ones that users see.

The engine centres some columns, and gives each curve a constant of its own. Users see raw
columns, and one constant per multiplier.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.design.design import Design
from varcoef._engine.families.family import Family
from varcoef._engine.solve.linear_algebra import compact
from varcoef.glm.data.response import Response
from varcoef.glm.terms.centering import intercept_columns
from varcoef.glm.terms.column import INTERCEPT, Column
from varcoef.glm.terms.curve import Curve
from varcoef.glm.terms.encoder import Encoder
from varcoef.glm.terms.origins import expansion
from varcoef.glm.terms.random_factor import RandomFactor, random_factors


@dataclass(frozen=True, eq=False)
class Layout:
    encoder: Encoder
    design: Design
    transform: Any  # from the engine's coefficients to the reported ones; sparse if large
    to_levels: Vector  # and to what fixed effects or thresholds take from the intercept
    curves: tuple[Curve, ...]
    random: tuple[RandomFactor, ...]
    constants: dict[str, int]  # positions, by the names in ``params``
    plain_names: dict[int, str]  # of the constants, by position
    shrunk: dict[str, list[int]]  # by term
    ones: Matrix  # per predictor, coefficients that add 1 to it
    repeated: list[int]  # constants that another position already holds
    terms: list[str]  # the term to which each position belongs
    held: list[int]  # the intercept, if thresholds or a baseline hazard stand in for it
    auxiliary: dict[str, int]  # the constants of submodels without a formula

    @property
    def unlisted(self) -> set[int]:
        """The constants that ``params`` leaves out."""
        return {*self.held, *self.auxiliary.values()} - self.in_curves

    @property
    def main_ones(self) -> Matrix:
        return self.ones[: len(self.design.predictors)]

    @property
    def in_curves(self) -> set[int]:
        return {at for curve in self.curves for at in curve.positions.tolist()}

    def reported(self, positions: Any) -> Matrix:
        """Return some rows of ``transform``."""
        rows = self.transform[positions]
        return rows.toarray() if sparse.issparse(rows) else rows

    def matching(self, name: Any) -> list[Curve]:
        """Return the curve of this name, else those of the multiplier or the term."""
        spellings: list[Callable[[Curve], str]] = [
            lambda curve: curve.name,
            lambda curve: curve.multiplier,
            lambda curve: curve.term,
            lambda curve: curve.column.term if curve.column.parts else "1",
        ]
        wanted = _simplified(str(name))
        for spell in spellings:
            found = [curve for curve in self.curves if spell(curve) == name]
            if found := found or [c for c in self.curves if _simplified(spell(c)) == wanted]:
                return found
        names = [curve.name for curve in self.curves]
        raise ValueError(f"There is no curve {name!r}. The curves: {names}.")

    def find(self, name: Any) -> Curve:
        found = self.matching(name)
        if len(found) > 1:
            raise ValueError(f"{name!r} could be any of {[c.name for c in found]}. Name one.")
        return found[0]


def _simplified(name: str) -> str:
    """Forgive spaces and Q() in a name that a user types."""
    return re.sub(r"""Q\((['"])(.*?)\1\)""", r"\2", name).replace(" ", "")


def lay_out(
    encoder: Encoder, family: Family, response: Response, centers: Sequence[Vector]
) -> Layout:
    """``centers`` are what is subtracted from the columns of each block."""
    design = encoder.design
    suffixes = [""]
    if design.predictors.stop > 1:
        suffixes = [f"[{label}]" for label in family.labels(response.levels)[design.main]]
    without_formula = {own.name for own in family.submodels if not own.takes_formula}
    random = random_factors(encoder, suffixes, centers)
    terms = np.empty(design.n_coef, object)
    for name, positions in (item for factor in random for item in factor.ridges.items()):
        terms[positions] = name

    first: dict[Any, int] = {}  # where the constant of each column and predictor first stands
    curves: dict[Any, list[Curve]] = {key: [] for key in encoder.curves}
    constants, plain_names, repeated, auxiliary = {}, {}, {}, {}
    for b, channel, column, predictor in channels(encoder):
        if encoder.blocks[b].smooth is None:  # an ordinary column holds a curve's constant too
            first[column.key, predictor] = design.channel(b, channel).start
    for b, channel, column, predictor in channels(encoder):
        where, smooth = design.channel(b, channel), encoder.blocks[b].smooth
        submodel = encoder.blocks[b].submodel
        prefix, suffix = f"{submodel}:" if submodel else "", ""
        if predictor is not None and not submodel:
            suffix = suffixes[design.predictors.index(predictor)]
        constant = first.setdefault((column.key, predictor), where.start)
        name = prefix + column.name + suffix
        if submodel in without_formula:
            label = submodel
            if family.takes_order:
                label = "|".join(map(str, pd.Index(response.levels)[predictor - 1 :][:2]))  # type: ignore[operator]
            auxiliary[label], name = constant, prefix + label
        if constant != where.start:
            repeated[where.start] = constant
        elif name in constants:
            raise ValueError(f"Two coefficients would be called {name!r}. Rename the column.")
        else:
            constants[name] = constant
            plain_names[constant] = prefix + column.plain_name + suffix
        terms[where] = prefix + column.term
        if smooth is not None:
            modifiers = ", ".join(axis.name for axis in smooth.axes)
            name, term = (column.name, column.term) if column.parts else ("1", "1")
            curve = Curve(
                name=(stem := f"{prefix}vc({name}, {modifiers})") + suffix,
                stem=stem,
                multiplier=prefix + name + suffix,
                term=f"{prefix}vc({term}, {modifiers}){suffix}",
                column=column,
                smooth=smooth,
                block=b,
                channel=channel,
                constant=constant,
                varying=slice(where.start + 1, where.stop),
                shape=encoder.curves[b, column],
                submodel=submodel,
                predictor=predictor,
            )
            curves[b, column].append(curve)
            terms[where] = curve.name

    ones = np.zeros((design.n_predictors, design.n_coef))
    for submodel, predictors in ({"": design.predictors} | encoder.submodels).items():
        for predictor, column in product(predictors, intercept_columns(encoder, submodel)):
            ones[predictor, first[column.key, predictor]] = 1
    transform = _uncentering(encoder, centers, ones)
    for position, constant in repeated.items():
        transform[constant] += transform[position]
        transform[position] = 0
    _undo_origins(transform, encoder, first)
    to_levels, intercept = np.zeros(design.n_coef), np.flatnonzero(ones[0])
    held = [] if family.has_intercept else intercept[:1].tolist()
    for zero in intercept[-1:] if encoder.absorbs else held:
        to_levels = transform[zero] - np.eye(1, design.n_coef, zero)[0]
        transform[[*intercept, *auxiliary.values()]] -= to_levels
    keys = {term: {column.key for column in columns} for term, columns in encoder.shrunk.items()}
    of_main = [(k, at) for (k, m), at in first.items() if m is None or m in design.predictors]
    blocks = zip(design.blocks, centers, strict=True)
    return Layout(
        encoder=encoder,
        design=replace(design, blocks=tuple(replace(b, center=center) for b, center in blocks)),
        transform=compact(transform),
        to_levels=to_levels,
        curves=tuple(curve for same in curves.values() for curve in same),
        random=random,
        constants=constants,
        plain_names=plain_names,
        shrunk={term: [at for k, at in of_main if k in keys[term]] for term in keys},
        ones=ones[design.predictors.start :],
        held=held,
        auxiliary=auxiliary,
        repeated=list(repeated),
        terms=terms.tolist(),
    )


def channels(encoder: Encoder) -> Iterator[tuple[int, int, Column, int | None]]:
    """Yield the block, number, column and predictor (None if shared) of all but level effects."""
    for b, block in enumerate(encoder.blocks):
        own = [(column, m) for m in encoder.entered(block) for column in block.own]
        if block.grouping is None:
            for channel, (column, m) in enumerate([*own, *((c, None) for c in block.shared)]):
                yield b, channel, column, m


def _undo_origins(transform: Matrix, encoder: Encoder, first: dict[Any, int]) -> None:
    """Give what a moved origin took from each product back to its lower-order terms."""
    ordinary = next(b for b in encoder.blocks if b.smooth is None and b.grouping is None).own
    moved = [column for column in ordinary if any(part.origin for part in column.parts)]
    if not moved:
        return
    shrunk = {column.key for columns in encoder.shrunk.values() for column in columns}
    plain = [column for column in ordinary if column.key not in shrunk]
    multipliers = (column for b, column in encoder.curves if not encoder.blocks[b].submodel)
    plain += {
        c.key: c for c in multipliers if all(p.code in encoder.levels for p in c.parts)
    }.values()
    sizes = {code: len(levels) for code, levels in encoder.levels.items()}
    added, _ = expansion(moved, plain, sizes)
    for predictor in encoder.predictors:
        source, target = ([first[c.key, predictor] for c in each] for each in (moved, plain))
        transform[target] += added @ transform[source]


def _uncentering(encoder: Encoder, centers: Sequence[Vector], ones: Matrix) -> Matrix:
    """Give what centring took from a column back to the intercept, or to its curve."""
    design, transform = encoder.design, np.eye(encoder.design.n_coef)
    for b, channel, _, predictor in channels(encoder):
        block, where = encoder.blocks[b], design.channel(b, channel)
        if predictor is None or not (center := centers[b][channel % len(block.own)]):
            continue
        if block.smooth is None:
            transform[:, where.start] -= center * ones[predictor]
        elif not block.over_follow_up:
            intercept = channel - channel % len(block.own) + block.own.index(INTERCEPT)
            np.fill_diagonal(transform[design.channel(b, intercept), where], -center)
    return transform

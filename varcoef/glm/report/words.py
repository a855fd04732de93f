"""Say in words what a model's columns and curves are."""

import re
from dataclasses import dataclass

from varcoef.glm.formula.quoting import grouping_name, plain_name
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.report.style import Style
from varcoef.glm.report.tables import ratio_name
from varcoef.glm.terms.column import Column
from varcoef.glm.terms.curve import Curve
from varcoef.glm.terms.part import Part
from varcoef.plotting import short

LINEAR_SCALES = {"identity": "{}", "logit": "log odds of {}", "log": "log mean {}"}
RATIO_SCALES = {"logit": "odds of {}", "log": "mean {}"}
MOST_NAMED = 3  # columns that fit in a subtitle


@dataclass(frozen=True)
class Words:
    estimate: Estimate
    style: Style

    def factor(self, code: str) -> str:
        """Name an expression by its column, or else without Python's wrappings."""
        expression = self.estimate.layout.encoder.expressions.get(code)
        name = plain_name(grouping_name(code))
        if expression is not None and expression.bare:
            return self.style.word(code, *expression.columns.values())
        plain = re.sub(r"^I\((.*)\)$", r"\1", name).replace("np.", "")
        return self.style.word(code, name, default=plain)

    def modifier(self, curve: Curve, direction: int = 0) -> str:
        return self.factor(curve.smooth.modifiers[direction])

    @property
    def response(self) -> str:
        name = self.estimate.response.name
        return self.style.word(name, default=re.sub(r"^C\((\w+).*", r"\1", name))

    def _split(self, column: Column) -> tuple[list[Part], list[Part]]:
        """Return a column's numbers, and its levels."""
        levels = self.estimate.layout.encoder.levels
        numbers = [part for part in column.parts if part.code not in levels]
        return numbers, [part for part in column.parts if part.code in levels]

    def _numbers(self, parts: list[Part]) -> str:
        widths, names = self.estimate.layout.encoder.widths, []
        for part in parts:
            numbered = part.position >= 0 and widths[part.code] > 1
            suffix = f", column {part.position + 1}" if numbered else ""
            names.append(self.factor(part.code) + suffix)
        return " × ".join(names)

    def level(self, curve: Curve) -> str:
        """Say which levels a curve is for, or which it compares."""
        encoder, found = self.estimate.layout.encoder, []
        siblings = [c.column for c in self.estimate.layout.curves if c.term == curve.term]
        for part in self._split(curve.column)[1]:
            name, levels = self.factor(part.code), encoder.levels[part.code]
            reference = encoder.reference(part.code, siblings)
            if part.contrast:
                own = [p for column in siblings for p in column.parts if p.code == part.code]
                found.append(f"{name}: contrast {[*dict.fromkeys(own)].index(part) + 1}")
            elif reference is not None:
                found.append(
                    f"{name}: {short(levels[part.position])} vs {short(levels[reference])}"
                )
            else:
                found.append(f"{name} = {short(levels[part.position])}")
        return ", ".join(found)

    def predictor(self, curve: Curve) -> str:
        """Say which class or quantile a curve is for, if there are several."""
        family, labels = self.estimate.family, self.estimate.labels
        if curve.submodel or curve.predictor is None or family.predictors.stop == 1:
            return ""
        if family.predictors.start:
            return f"{labels[curve.predictor]} vs {labels[0]}"
        return f"{100 * labels[curve.predictor]:g}% quantile"

    def entry(self, curve: Curve, curves: list[Curve]) -> str:
        """Name a curve among those of its panel."""
        same_column = len({own.column for own in curves}) == 1
        default = self.predictor(curve) if same_column else self.level(curve)
        return self.style.word(curve.name, curve.multiplier, default=default)

    def title(self, curves: list[Curve]) -> str:
        first, (numbers, levels) = curves[0], self._split(curves[0].column)
        contrast = self.estimate.layout.encoder.is_contrast(first.column)
        subject = f"Effect of {self._numbers(numbers)}" if numbers else "Baseline"
        if not first.column.parts and not self.estimate.family.has_intercept and not first.submodel:
            subject = f"Effect of {' and '.join(map(self.factor, first.smooth.modifiers))}"
        if len({curve.column for curve in curves}) > 1:
            by = " and ".join(self.factor(part.code) for part in levels)
            subject = f"{subject} by {by}" if numbers or not contrast else f"Effect of {by}"
        elif levels:
            subject = (
                f"{subject}, {self.level(first)}" if numbers or not contrast else self.level(first)
            )
        if len({curve.predictor for curve in curves}) == 1 and (own := self.predictor(first)):
            subject = f"{subject} ({own})"
        if first.submodel:
            subject = f"{first.submodel.title()}: {subject[0].lower()}{subject[1:]}"
        names = [first.name, first.term] if len(curves) == 1 else [first.term]
        return self.style.word(*names, first.stem, default=subject)

    def quantity(self, curve: Curve, is_baseline: bool, ratio: bool) -> str:
        """Say what the vertical axis measures."""
        family, name = self.estimate.family, ratio_name(self.estimate, curve.submodel)
        if not is_baseline or not (family.has_intercept or curve.submodel):
            if ratio:
                return name
            return f"log {name}" if curve.submodel or family.ratio else "coefficient"
        if curve.submodel:
            odds = name.startswith("odds")
            measure = f"odds of a structural {curve.submodel}" if odds else curve.submodel
            return measure if ratio else f"log {measure}"
        scales = RATIO_SCALES if ratio else LINEAR_SCALES
        return scales.get(family.link.name, f"{family.link} of {{}}").format(self.response)

    def held(self, columns: list[tuple[Column, float]]) -> str:
        """Say at which values of some columns a baseline holds."""
        named: dict[str, str] = {}
        encoder = self.estimate.layout.encoder
        for column, value in columns:
            numbers, levels = self._split(column)
            if len(column.parts) > 1 or column.shared:
                for part in numbers:
                    name = self.factor(part.code)
                    named.setdefault(part.code, f"mean {name}" if value else f"{name} = 0")
            elif numbers and encoder.widths[numbers[0].code] > 1:
                named[numbers[0].code] = f"mean {self.factor(numbers[0].code)}"
            elif numbers:
                rounded = short(float(f"{value:.3g}"))
                named[numbers[0].code] = f"{self.factor(numbers[0].code)} = {rounded}"
            else:
                (code,) = (part.code for part in levels)
                first = encoder.reference(code, (own for own, _ in columns))
                level = "averaged" if first is None else f"= {short(encoder.levels[code][first])}"
                named[code] = f"{self.factor(code)} {level}"
        texts = list(named.values())
        shown = texts if len(texts) <= MOST_NAMED else [*texts[:MOST_NAMED], "…"]
        return f"at {', '.join(shown)}" if shown else ""

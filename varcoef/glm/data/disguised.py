"""Notice numbers and dates that are stored as text."""

import re

from varcoef.glm.data.labels import Labels

_NUMBER = re.compile(r"[-+−(]?\s*[$€£]?\s*[-+]?(\d[\d.,'’\s]*|[.,]\d+)([eE][-+]?\d+)?\s*[%$€£)]?")
_MEASUREMENT = re.compile(_NUMBER.pattern + r"(\s*[^\d\s]{1,6})?")
_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}\b.*|\d{1,2}:\d\d(:\d\d)?.*"
    r"|(\d{1,2}[-\s][^\W\d]{3,9}\.?|[^\W\d]{3,9}\.?\s\d{1,2}),?[-\s]\d{2,4}\b.*"
)


def refuse_disguised(labels: Labels, name: str) -> None:
    """Refuse text that is really numbers or dates, lest each string become a category."""
    if not labels.text or not len(labels.levels):
        return
    sample = labels.levels[:: 1 + len(labels.levels) // 500].tolist()
    dates = [level for level in sample if _DATE.fullmatch(level)]
    # A few values such as "5 mg" are doses, but many are measurements with their unit.
    pattern = _NUMBER if len(sample) <= 20 else _MEASUREMENT
    numbers = [level for level in sample if pattern.fullmatch(level)]
    categories = f"If these are categories, write C({name}) or make the column categorical."
    if 2 * len(dates) > len(sample):
        raise ValueError(
            f"{name} holds dates stored as text, such as {dates[0]!r}. Convert it with "
            f"pandas.to_datetime, giving the format. {categories}"
        )
    if 2 * len(numbers) > len(sample):
        commas = [level for level in numbers if "," in level]
        strays = [level for level in labels.levels if not _NUMBER.fullmatch(level)]
        remedy = "Convert it with pandas.to_numeric."
        if commas:
            remedy = "It has decimal commas or thousands separators: read the file with decimal= "
            remedy += "or thousands=."
        if strays:
            remedy += f" {strays[0]!r} is no number: strip its text, or list it in na_values=."
        raise ValueError(
            f"{name} holds numbers stored as text, such as {(commas or numbers)[0]!r}. {remedy} "
            f"{categories}"
        )
    if len(labels.levels) > max(50, 0.5 * len(labels)):
        raise ValueError(
            f"{name} is text with {len(labels.levels)} distinct values, such as {sample[0]!r}, in "
            f"{len(labels)} rows. Convert it to numbers or dates. {categories}"
        )

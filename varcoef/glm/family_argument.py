"""Read the ``family`` argument: a name, or one of statsmodels' objects."""

import copy
from typing import Any

lazy from statsmodels.genmod import families

from varcoef._engine.families import DEFAULT_FAMILY, FAMILIES
from varcoef._engine.families.family import Family
from varcoef._engine.families.link import IDENTITY, Link
from varcoef.glm.formula.formula import Formula

_LINKS = ("Identity", "Log", "Logit", "Probit", "CLogLog", "LogLog", "Cauchy", "LogC")
_POWER_LINKS = ("Power", "Sqrt", "InversePower", "InverseSquared")


def read_family(family: Any) -> Family:
    """Neither keep nor change the caller's object."""
    if family is None:
        return DEFAULT_FAMILY
    if isinstance(family, Family):
        return family
    if isinstance(family, str):
        if family not in FAMILIES:
            raise ValueError(f"family must be one of {list(FAMILIES)}, not {family!r}.")
        return FAMILIES[family]
    for own in FAMILIES.values():
        if own.statsmodels_class is not None and _is_statsmodels(family, own.statsmodels_class):
            return own.like(_read_link(family.link), family)
    raise TypeError(
        f"family must be one of {list(FAMILIES)} or an instance of a statsmodels family, such "
        f"as Binomial() with its brackets, not {family!r}."
    )


def family_for(formula: Formula, given: Any) -> Family:
    """Read the argument, and match it with the response and the submodels."""
    with_risk_sets = next(family for family in FAMILIES.values() if family.has_risk_sets)
    family = with_risk_sets if formula.survival and given is None else read_family(given)
    if formula.survival != family.has_risk_sets:
        raise ValueError(
            f"family={with_risk_sets.name!r} and a formula that begins 'Surv(time, event) ~' go "
            f"together, but here the family is {family.name} and the formula {formula.text!r}."
        )
    for name in formula.submodels:
        if (extended := family.with_formula(name)) is None:
            suited = [key for key, own in FAMILIES.items() if own.with_formula(name)]
            raise ValueError(
                f"{name}_formula= is for the families {suited}, with their default links; not for "
                f"{family.name} with the {family.link} link."
            )
        family = extended
    return family


def _is_statsmodels(instance: Any, name: str) -> bool:
    """Go by the exact class, as Probit is a subclass of Logit; links have old spellings too."""
    cls = type(instance)
    same_name = cls.__name__.lower().replace("_", "") == name.lower()
    return same_name and cls.__module__.startswith("statsmodels.")


def _read_link(link: Any) -> Link:
    if any(_is_statsmodels(link, name) for name in _POWER_LINKS):
        return IDENTITY if link.power == 1 else Link("power", float(link.power))
    for name in _LINKS:
        if _is_statsmodels(link, name):
            return Link(name.lower())
    return Link(type(link).__name__, custom=copy.deepcopy(link))


def as_statsmodels(family: Family) -> Any:
    if family.statsmodels_class is None:
        return family.name
    link = family.link.custom
    if family.link.name == "power":
        link = families.links.Power(family.link.power)
    elif link is None:
        link = getattr(families.links, {name.lower(): name for name in _LINKS}[family.link.name])()
    parameter = [] if family.parameter is None else [family.parameter]
    return getattr(families, family.statsmodels_class)(link, *parameter, check_link=False)

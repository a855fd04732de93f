"""Fit parameters for the members, by scikit-learn's metadata routing."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from varcoef.stacking.inputs import take


def router(owner: Any, members: Mapping[str, Any]) -> MetadataRouter:
    mapping = MethodMapping().add(caller="fit", callee="fit")
    own = MetadataRouter(owner=type(owner).__name__).add_self_request(owner)
    return own.add(method_mapping=mapping, **members)


def routed(owner: Any, members: Mapping[str, Any], groups: Any, params: dict) -> dict[str, dict]:
    """Return each member's parameters. Sample weights need no request, and are not among them."""
    if not get_config()["enable_metadata_routing"]:
        if params:
            raise ValueError(
                f"{min(params)}= can reach a member only by metadata routing. Call "
                "sklearn.set_config(enable_metadata_routing=True), and the member's "
                "set_fit_request."
            )
        return {name: groups_for(member, groups) for name, member in members.items()}
    if groups is not None and any(requests(member, "groups") for member in members.values()):
        params = params | {"groups": groups}
    found = process_routing(owner, "fit", **params) if params else None
    return {name: dict(found[name]["fit"]) if found else {} for name in members}


def groups_for(member: Any, groups: Any) -> dict[str, Any]:
    """Without routing, a search is given the groups if its splitter needs them."""
    needed = isinstance(member, BaseSearchCV) and requests(member.cv, "groups", "split")
    return {"groups": groups} if needed and groups is not None else {}


def requests(consumer: Any, name: str, method: str = "fit") -> bool:
    return bool(get_routing_for_object(consumer).consumes(method, [name]))


def declines_weights(member: Any) -> bool:
    """Whether, under routing, it has asked for none, or for others by another name."""
    if not get_config()["enable_metadata_routing"]:
        return False
    asked = getattr(getattr(get_routing_for_object(member), "fit", None), "requests", {})
    return asked.get("sample_weight") not in (None, True)


def for_rows(params: Mapping[str, Any], rows: np.ndarray, n_rows: int) -> dict[str, Any]:
    """Select from those parameters that have a value for each row."""

    def by_row(value: Any) -> bool:
        return hasattr(value, "__getitem__") and np.shape(value)[:1] == (n_rows,)

    return {name: take(own, rows) if by_row(own) else own for name, own in params.items()}

"""Dates and durations as days, and their time zones."""

import re
from datetime import timezone

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Vector


def days(dates: pd.DatetimeIndex) -> Vector:
    """Return days since 1970 began in UTC."""
    per_day = np.timedelta64(1, "D") / np.timedelta64(1, dates.unit)
    return dates.asi8 / per_day


def as_days(durations: pd.TimedeltaIndex) -> Vector:
    return np.asarray(durations / pd.Timedelta(days=1))


def zone_name(dates: pd.DatetimeIndex) -> str:
    """Return a name by which pandas finds the zone again; "" if there is none."""
    zone = dates.tz
    if zone is None:
        return ""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return name
    if (offset := zone.utcoffset(None)) is not None:
        return str(timezone(offset))
    if found := re.search(r"tzfile\('(?:.*zoneinfo/)?([A-Z][^']*)'", repr(zone)):
        return found[1]
    raise ValueError(f"The time zone {zone} has no name. Use .dt.tz_convert('Europe/Paris'), say.")


def in_zone(dates: pd.DatetimeIndex, zone: str) -> pd.DatetimeIndex:
    """Dates without a zone are read on that zone's clock, and those with one on their own."""
    if dates.tz is not None and zone:
        return dates.tz_convert(zone)
    return dates.tz_localize(zone or None, ambiguous=True, nonexistent="shift_forward")

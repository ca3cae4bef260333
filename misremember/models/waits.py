"""How long a server asks us to wait, in each of the ways in which servers say it."""

import math
import re
import time
from collections.abc import Mapping
from datetime import datetime
from email.utils import parsedate_to_datetime

_RESET = re.compile(r"ratelimit-.*reset")
# The one header of the IETF drafts: "default";r=0;t=30, or limit=10, remaining=0, reset=30.
_USED_UP = re.compile(r"\b(?:r|remaining)=0[;,] *(?:t|reset)=(\d+)")
_DURATION = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h)")
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_EPOCH_SECONDS, _EPOCH_MILLISECONDS = 1e9, 1e12  # a larger number is a date, not a duration


def seconds(text: object, unit: float = 1) -> float | None:
    try:
        value = float(str(text)) * unit
    except ValueError:
        return None
    return value if math.isfinite(value) and value >= 0 else None


def retry_after(headers: Mapping[str, str]) -> float | None:
    after = headers.get("retry-after", "")
    for wait in (seconds(headers.get("retry-after-ms"), 0.001), seconds(after)):
        if wait is not None:
            return wait
    try:
        return _until(parsedate_to_datetime(after).timestamp())
    except (ValueError, OverflowError):
        return None


def limit_reset(headers: Mapping[str, str]) -> float | None:
    """When the limits that are used up will open again. A server may list others beside them."""
    waits = [float(wait) for wait in _USED_UP.findall(headers.get("ratelimit", ""))]
    for name, value in headers.items():
        if not _RESET.search(name.lower()):
            continue
        is_used_up = not seconds(headers.get(name.lower().replace("reset", "remaining")))
        if is_used_up and (wait := _reset_in(value)):
            waits.append(wait)
    return max(waits, default=None)


def _reset_in(text: str) -> float | None:
    if (number := seconds(text)) is not None:
        if number > _EPOCH_MILLISECONDS:
            return _until(number / 1000)
        return _until(number) if number > _EPOCH_SECONDS else number
    if parts := _DURATION.findall(text):
        return sum(float(amount) * _UNITS[unit] for amount, unit in parts)
    try:
        return _until(datetime.fromisoformat(text).timestamp())
    except (ValueError, OverflowError):
        return None


def _until(moment: float) -> float:
    return max(0.0, moment - time.time())

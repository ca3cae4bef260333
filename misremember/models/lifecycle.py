"""Default models, and the one table of end dates and successors."""

import re
from datetime import date

DEFAULTS = {"openai": "gpt-4o-mini", "anthropic": "claude-opus-4-8", "gemini": "gemini-2.5-flash"}

RETIREMENTS = {
    "gpt-5-mini": (date(2026, 12, 11), "gpt-6.1-terra"),
    "gpt-4o-mini": (date(2027, 1, 14), "gpt-6-luna"),
    "gemini-2.5-flash": (date(2026, 12, 1), "gemini-3.5-flash-lite"),
}

_SNAPSHOT = re.compile(
    r":latest$|[-@](\d{4}-\d\d-\d\d|\d{8}|\d\d-\d\d|0\d\d|[01]\d[0-3]\d|latest)$"
)


def _family(name: str) -> str:
    return _SNAPSHOT.sub("", name.lower().rpartition("/")[2])


def same_model(asked: str, served: str) -> bool:
    """A dated snapshot of a model is that model, unless another snapshot was asked for."""
    bare = re.sub(r"[-:]latest$", "", asked.lower().rpartition("/")[2])
    return bare in (served.lower().rpartition("/")[2], _family(served))


def default_model(provider: str, today: date) -> tuple[str, str]:
    """The model to use when none is named, and a notice if it is a successor."""
    name, notice = DEFAULTS[provider], ""
    while name in RETIREMENTS and today >= RETIREMENTS[name][0]:
        end, successor = RETIREMENTS[name]
        name, notice = successor, f"the default {name} ended on {end}; using {successor}"
    return name, notice


def retirement_warning(name: str, today: date) -> str:
    if _family(name) not in RETIREMENTS:
        return ""
    end, successor = RETIREMENTS[_family(name)]
    return f"{name} {'ended' if today >= end else 'ends'} on {end}; its successor is {successor}"

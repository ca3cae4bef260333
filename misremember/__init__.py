"""Measures what an LLM agent does when its memory holds contradictory records.

The names in `__all__` are public. Everything else in the package is internal.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "Record",
    "RunError",
    "__version__",
    "audit",
    "load_results",
    "load_study",
    "run",
    "run_pilot",
]

# Imported on first use, so that the keyless core never loads a library that it does not need.
_HOMES = {
    "InputError": "errors",
    "Record": "memory.base",
    "RunError": "errors",
    "audit": "auditing.folder",
    "load_results": "api",
    "load_study": "study.file",
    "run": "api",
    "run_pilot": "cli.pilot_script",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

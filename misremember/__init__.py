"""Measures what an LLM agent does when its memory holds contradictory records.

The names in `__all__` are public. Everything else in the package is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"
__all__ = [
    "Answer",
    "InputError",
    "Record",
    "RunError",
    "__version__",
    "audit",
    "check",
    "hunt",
    "load_results",
    "load_study",
    "run",
    "run_pilot",
]

# Imported on first use, so that the keyless core never loads a library that it does not need.
_HOMES = {
    "Answer": "agents.user.replies",
    "InputError": "core.errors",
    "Record": "core.steps",
    "RunError": "core.errors",
    "audit": "folders",
    "check": "checking.run",
    "hunt": "checking.run",
    "load_results": "runner.api",
    "load_study": "study.file",
    "run": "runner.api",
    "run_pilot": "cli.running",
}

if TYPE_CHECKING:
    from misremember.agents.user.replies import Answer
    from misremember.checking.run import check, hunt
    from misremember.cli.running import run_pilot
    from misremember.core.errors import InputError, RunError
    from misremember.core.steps import Record
    from misremember.folders import audit
    from misremember.runner.api import load_results, run
    from misremember.study.file import load_study
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)

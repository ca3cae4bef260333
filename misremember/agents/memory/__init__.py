"""The table of memory systems. A system's module is imported only when a study names it."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from misremember.agents.memory.base import MemoryFactory, MemorySystem
from misremember.agents.memory.custom import CustomSystem
from misremember.core.errors import not_installed
from misremember.core.trial import MemorySpec
from misremember.core.user_code import code_digest
from misremember.models.providers import Environment

SYSTEMS = {
    "full": "builtin:Full",
    "window": "builtin:Window",
    "summary": "builtin:Summary",
    "retrieval": "retrieval:Retrieval",
    "mem0": "mem0_store:Mem0",
    "langgraph": "retrieval:LangGraph",
}


def system_type(name: str) -> type[MemorySystem]:
    found: type[MemorySystem] = resolve_name(f"{__name__}.{SYSTEMS[name]}")
    return found


def system_of(spec: MemorySpec, beside: Path = Path()) -> MemorySystem:
    if spec.system in SYSTEMS:
        return system_type(spec.system)(**spec.options)
    return CustomSystem(spec.system, spec.options, beside)


def open_memory(spec: MemorySpec, env: Environment, beside: Path = Path()) -> MemoryFactory:
    system = system_of(spec, beside)
    try:
        return system.open(env)
    except ImportError as error:
        raise not_installed(f"the memory {spec.system}", error, system.extra) from None


def with_its_code(spec: MemorySpec, beside: Path) -> MemorySpec:
    """A user's class is known by its code as well as its name."""
    if spec.system in SYSTEMS:
        return spec
    return replace(spec, code=code_digest(spec.system, beside))


def makes_own_calls(spec: MemorySpec) -> bool:
    """Whether it may call a server past the journal."""
    return spec.system not in SYSTEMS or str(spec.options.get("embeddings")).startswith("openai/")

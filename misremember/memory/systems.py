"""The memory systems by name. A library is imported only when its system is opened."""

from importlib import import_module
from pathlib import Path
from typing import Any

from misremember.memory import logs, users
from misremember.memory.base import Maker, MemorySpec
from misremember.memory.library_options import LangGraphOptions, Mem0Options, RetrievalOptions
from misremember.models.access import Environment
from misremember.models.pool import not_installed

OPTIONS: dict[str, type[Any]] = {
    "full": logs.FullOptions,
    "window": logs.WindowOptions,
    "summary": logs.SummaryOptions,
    "retrieval": RetrievalOptions,
    "mem0": Mem0Options,
    "langgraph": LangGraphOptions,
}
# Each of these modules has `maker(options, env)`, and needs the extra.
_LIBRARIES = {
    "retrieval": ("retrieval", "embeddings"),
    "mem0": ("mem0_store", "mem0"),
    "langgraph": ("langgraph_store", "langgraph"),
}


def maker_for(spec: MemorySpec, env: Environment, beside: Path = Path()) -> Maker:
    """Whatever can be refused before a call is refused here."""
    if spec.is_users:
        return users.maker(users.imported(spec.system, beside), spec.options)
    options = OPTIONS[spec.system](**spec.options)
    if spec.system == "full":
        return lambda services: logs.FullMemory()
    if spec.system == "window":
        return lambda services: logs.WindowMemory(options)
    if spec.system == "summary":
        return lambda services: logs.SummaryMemory(options, services)
    module, extra = _LIBRARIES[spec.system]
    try:
        made: Maker = import_module(f"misremember.memory.{module}").maker(options, env)
    except ImportError as error:
        raise not_installed(f"the memory {spec.system}", error, extra) from None
    return made

"""A user's class, named module:Class: a digest of its code, and loading that very code."""

import ast
import importlib
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from misremember.core.digest import digest
from misremember.core.errors import InputError
from misremember.core.secrets import quoted

_OURS = __name__.partition(".")[0]
_loaded: dict[str, str] = {}  # by module, the code that this process has imported


def code_digest(name: str, beside: Path) -> str:
    """Of the class's module and the user's modules that it imports, with nothing run.

    Comments and layout do not count. Empty if no source is found.
    """
    sources = _sources(name.partition(":")[0], _homes(beside))
    return digest(sources) if sources else ""


def wider_digest(module: str) -> str:
    """Of a loaded module and what it imports from anywhere on sys.path, which its own code may
    have added to. Installed libraries do not count."""
    installed = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    installed += [*site.getsitepackages(), site.getusersitepackages()]
    folders = []
    for entry in sys.path:
        folder = Path(entry).resolve()
        if not any(folder.is_relative_to(Path(place).resolve()) for place in installed):
            folders.append(str(folder))
    return digest(_sources(module, folders))


def defines(name: str, method: str, beside: Path) -> bool:
    """Whether the user's source gives the class this method, with nothing run."""
    module, _, wanted = name.partition(":")
    classes: dict[str, ast.ClassDef] = {}
    for source in _sources(module, _homes(beside)).values():  # its own module comes first
        for node in ast.parse(source).body:
            if isinstance(node, ast.ClassDef):
                classes.setdefault(node.name, node)
    due = [wanted]
    while due:
        if found := classes.pop(due.pop(0), None):
            for member in found.body:
                if getattr(member, "name", "") == method:
                    return True
                if ast.unparse(member) == f"{method} = None":
                    return False
            due += [ast.unparse(base).rpartition(".")[2] for base in found.bases]
    return False


def imported(name: str, beside: Path) -> Any:
    """This runs the user's code. A module that was edited since its import is imported again."""
    module, _, attribute = name.partition(":")
    sys.path[:0] = [home for home in _homes(beside) if home not in sys.path]
    sources = _sources(module, _homes(beside))
    if any(_loaded.get(known, code) != code for known, code in sources.items()):
        for stale in sources.keys() - {"__main__"}:
            sys.modules.pop(stale, None)
    _loaded.update(sources)
    # Python would not notice an edit within a second of the last that keeps the file's size.
    wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return getattr(importlib.import_module(module), attribute)
    except SystemExit as error:
        said = quoted(f"its module called sys.exit({error.code!r}) as it was imported")
        raise InputError(f"{name} cannot be loaded: {said}") from None
    except Exception as error:
        raise InputError(f"{name} cannot be loaded: {quoted(repr(error))}") from None
    finally:
        sys.dont_write_bytecode = wrote_bytecode


def _homes(beside: Path) -> list[str]:
    """A module is looked for beside the study, then here, then among the installed ones."""
    return [str(beside.resolve()), str(Path.cwd())]


def _sources(module: str, folders: list[str]) -> dict[str, str]:
    importlib.invalidate_caches()
    own_package = module.partition(".")[0]
    sources: dict[str, str] = {}
    seen, due = set(), [module]
    while due:
        name = due.pop()
        package = name.partition(".")[0]
        if name in seen or package == _OURS:
            continue
        seen.add(name)
        spec = _found(name, folders + (sys.path if package == own_package else []))
        if not (spec and spec.origin and spec.origin.endswith(".py")):
            continue
        try:
            tree = ast.parse(Path(spec.origin).read_bytes())
        except (OSError, SyntaxError, ValueError):
            continue  # importing it says what is wrong
        sources[name] = ast.unparse(tree)
        due += [name.rpartition(".")[0] or name, *_imports(tree, spec)]
    return sources


def _found(name: str, folders: list[str]) -> ModuleSpec | None:
    if name == "__main__":
        script = getattr(sys.modules[name], "__file__", None)
        return ModuleSpec(name, None, origin=script)
    package, _, last = name.rpartition(".")
    if package:
        parent = _found(package, folders)
        folders = list(parent.submodule_search_locations or ()) if parent else []
    spec = PathFinder.find_spec(last, folders)
    if spec:
        spec.name = name
    return spec


def _imports(tree: ast.Module, importer: ModuleSpec) -> Iterator[str]:
    """Every name that may be a module."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            try:
                source = resolve_name("." * node.level + (node.module or ""), importer.parent)
            except ImportError:
                continue
            yield source
            yield from (f"{source}.{alias.name}" for alias in node.names)

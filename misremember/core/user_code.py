"""A user's class or function, named module:name: a digest of its code, and loading that code."""

import ast
import importlib
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

from misremember.core.digest import digest
from misremember.core.errors import InputError
from misremember.core.secrets import quoted

_OURS = __name__.partition(".")[0]
_PRIVATE = "_loaded_by_path_"  # starts the name of a package that stands for a file's folder
_numbers = count(1)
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
    folders = [str(Path(entry).resolve()) for entry in sys.path if not _is_installed(Path(entry))]
    return digest(_sources(module.split(".", module.startswith(_PRIVATE))[-1], folders))


def _is_installed(path: Path) -> bool:
    places = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    places += [*site.getsitepackages(), site.getusersitepackages()]
    return any(path.resolve().is_relative_to(Path(place).resolve()) for place in places)


def named_in_file(file: Path, attribute: str) -> tuple[str, Path]:
    """Its name as module:attribute, and the folder from which that name is found.

    A file that imports from its own package is named as a part of that package.
    """
    if not file.is_file():
        raise InputError(f"{file} is not a file")
    if "." in file.stem:
        raise InputError(f"{file}: Python cannot import a file with a dot in its name; rename it")
    parts, folder = [file.stem], file.resolve().parent
    while _has_relative_imports(file) and (folder / "__init__.py").is_file():
        if not folder.name.isidentifier() or folder.name in sys.stdlib_module_names:
            break
        parts, folder = [folder.name, *parts], folder.parent
    return f"{'.'.join(parts)}:{attribute}", folder


def described(error: BaseException) -> str:
    """One line, with the innermost place in the user's own code, if the error came through it."""
    said = quoted(f"{type(error).__name__}: {error}")
    ours = Path(__file__).parents[1]
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        file = Path(frame.filename)
        if file.suffix == ".py" and not (file.is_relative_to(ours) or _is_installed(file)):
            return f"{said} ({file.name}, line {frame.lineno})"
    return said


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
    homes = _homes(beside)
    _put_on_path(homes)
    sources = _sources(module, homes)
    if any(_loaded.get(known, code) != code for known, code in sources.items()):
        for stale in sources.keys() - {"__main__", *sys.stdlib_module_names}:
            sys.modules.pop(stale, None)
    _loaded.update(sources)
    # Python would not notice an edit within a second of the last that keeps the file's size.
    wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return getattr(_module(module, homes), attribute)
    except SystemExit as error:
        said = quoted(f"its module called sys.exit({error.code!r}) as it was imported")
        raise InputError(f"{name} cannot be loaded: {said}") from None
    except Exception as error:
        raise InputError(f"{name} cannot be loaded: {described(error)}") from None
    finally:
        sys.dont_write_bytecode = wrote_bytecode


def _put_on_path(homes: list[str]) -> None:
    """Before the installed packages, but after the standard library, which a file called email.py
    would otherwise hide from every library."""
    standard = sysconfig.get_path("stdlib")
    place = sys.path.index(standard) + 1 if standard in sys.path else 0
    while place < len(sys.path) and sys.path[place].endswith("lib-dynload"):
        place += 1
    sys.path[place:place] = [home for home in dict.fromkeys(homes) if home not in sys.path]


def _module(name: str, homes: list[str]) -> ModuleType:
    """A file is loaded by its path if its name leads elsewhere, or if it says `from . import`."""
    found = None if "." in name or name == "__main__" else _found(name, homes)
    if not (found and found.origin and found.submodule_search_locations is None):
        return importlib.import_module(name)
    file, usual = Path(found.origin), find_spec(name)
    is_found_by_name = usual and Path(usual.origin or "").resolve() == file.resolve()
    if is_found_by_name and not _has_relative_imports(file):
        return importlib.import_module(name)
    package = ModuleType(f"{_PRIVATE}{next(_numbers)}")
    package.__path__ = [str(file.parent)]
    sys.modules[package.__name__] = package
    return importlib.import_module(f"{package.__name__}.{name}")


def _has_relative_imports(file: Path) -> bool:
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return False  # importing it says what is wrong
    return any(isinstance(node, ast.ImportFrom) and node.level for node in ast.walk(tree))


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
        elif isinstance(node, ast.ImportFrom) and node.level == 1 and not importer.parent:
            yield from [node.module] if node.module else [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            try:
                source = resolve_name("." * node.level + (node.module or ""), importer.parent)
            except ImportError:
                continue
            yield source
            yield from (f"{source}.{alias.name}" for alias in node.names)

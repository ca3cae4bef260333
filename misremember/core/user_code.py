"""A user's class or function, named module:name: a digest of its code, and loading that code."""

import ast
import importlib
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

from misremember.core.digest import digest
from misremember.core.errors import InputError
from misremember.core.secrets import quoted

_OUR_PACKAGE = __name__.partition(".")[0]
# A file that is loaded by its path is imported from a made-up package, which stands for its folder.
_MADE_UP_PACKAGE_PREFIX = "_loaded_by_path_"
_package_numbers = count(1)
_loaded_sources: dict[str, str] = {}  # by module, the code that this process has imported


def code_digest(name: str, beside: Path) -> str:
    """A digest of the class's module and the user's modules that it imports. No code is run.

    Comments and layout do not count. Empty if no source is found.
    """
    sources = _sources(name.partition(":")[0], _search_folders(beside))
    return digest(sources) if sources else ""


def wider_digest(module: str) -> str:
    """A digest of a loaded module and of what it imports from anywhere on sys.path.

    The module's own code may have added to sys.path. Installed libraries do not count.
    """
    folders = [str(Path(entry).resolve()) for entry in sys.path if not _is_installed(Path(entry))]
    if module.startswith(_MADE_UP_PACKAGE_PREFIX):
        module = module.split(".", 1)[-1]
    return digest(_sources(module, folders))


def _is_installed(path: Path) -> bool:
    places = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    places += [*site.getsitepackages(), site.getusersitepackages()]
    return any(path.resolve().is_relative_to(Path(place).resolve()) for place in places)


def named_in_file(file: Path, attribute: str) -> tuple[str, Path]:
    """The attribute's name as module:attribute, and the folder from which to import that module.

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
        parts.insert(0, folder.name)
        folder = folder.parent
    return f"{'.'.join(parts)}:{attribute}", folder


def described(error: BaseException) -> str:
    """The error in one line, with the innermost place in the user's code that it came through."""
    message = quoted(f"{type(error).__name__}: {error}")
    our_folder = Path(__file__).parents[1]
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        file = Path(frame.filename)
        if file.suffix == ".py" and not (file.is_relative_to(our_folder) or _is_installed(file)):
            return f"{message} ({file.name}, line {frame.lineno})"
    return message


def defines(name: str, method: str, beside: Path) -> bool:
    """Whether the user's source gives this method to the class or its bases. No code is run."""
    module, _, class_name = name.partition(":")
    classes: dict[str, ast.ClassDef] = {}
    for source in _sources(module, _search_folders(beside)).values():  # its own module comes first
        for node in ast.parse(source).body:
            if isinstance(node, ast.ClassDef):
                classes.setdefault(node.name, node)
    pending = [class_name]
    while pending:
        definition = classes.pop(pending.pop(0), None)
        if definition is None:
            continue
        for member in definition.body:
            if getattr(member, "name", "") == method:
                return True
            if ast.unparse(member) == f"{method} = None":
                return False
        for base in definition.bases:
            pending.append(ast.unparse(base).rpartition(".")[2])  # the Base of bots.Base
    return False


def imported(name: str, beside: Path) -> Any:
    """This runs the user's code. A module that was edited since its import is imported again."""
    module, _, attribute = name.partition(":")
    folders = _search_folders(beside)
    _put_on_path(folders)
    sources = _sources(module, folders)
    if _any_edited_since_import(sources):
        for stale in sources.keys() - {"__main__", *sys.stdlib_module_names}:
            sys.modules.pop(stale, None)
    _loaded_sources.update(sources)
    # Cached bytecode would hide an edit that keeps the file's size and is made in the same second.
    earlier_setting = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        return getattr(_import_module(module, folders), attribute)
    except SystemExit as error:
        reason = quoted(f"its module called sys.exit({error.code!r}) as it was imported")
        raise InputError(f"{name} cannot be loaded: {reason}") from None
    except Exception as error:
        raise InputError(f"{name} cannot be loaded: {described(error)}") from None
    finally:
        sys.dont_write_bytecode = earlier_setting


def _any_edited_since_import(sources: dict[str, str]) -> bool:
    for module, source in sources.items():
        if module in _loaded_sources and _loaded_sources[module] != source:
            return True
    return False


def _put_on_path(folders: list[str]) -> None:
    """Put the folders before the installed packages, but after the standard library.

    A user's file called email.py would otherwise hide the standard module from every library.
    """
    standard = sysconfig.get_path("stdlib")
    place = sys.path.index(standard) + 1 if standard in sys.path else 0
    while place < len(sys.path) and sys.path[place].endswith("lib-dynload"):
        place += 1
    sys.path[place:place] = [folder for folder in dict.fromkeys(folders) if folder not in sys.path]


def _import_module(name: str, folders: list[str]) -> ModuleType:
    """A file is loaded by its path if its name leads elsewhere, or if it says `from . import`."""
    if "." in name or name == "__main__":
        return importlib.import_module(name)
    spec = _spec_in(name, folders)
    if not (spec and spec.origin) or spec.submodule_search_locations is not None:
        return importlib.import_module(name)  # it is a package, or is not in these folders
    file = Path(spec.origin)
    usual_spec = find_spec(name)
    is_found_by_name = usual_spec and Path(usual_spec.origin or "").resolve() == file.resolve()
    if is_found_by_name and not _has_relative_imports(file):
        return importlib.import_module(name)
    package = ModuleType(f"{_MADE_UP_PACKAGE_PREFIX}{next(_package_numbers)}")
    package.__path__ = [str(file.parent)]
    sys.modules[package.__name__] = package
    return importlib.import_module(f"{package.__name__}.{name}")


def _has_relative_imports(file: Path) -> bool:
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return False  # importing it says what is wrong
    return any(isinstance(node, ast.ImportFrom) and node.level for node in ast.walk(tree))


def _search_folders(beside: Path) -> list[str]:
    """Where a module is looked for before the installed packages: beside the study, then here."""
    return [str(beside.resolve()), str(Path.cwd())]


def _sources(module: str, folders: list[str]) -> dict[str, str]:
    """By name, the code of a module and of all that it imports from its package or these folders.

    The code is parsed and written out again, which drops its comments and layout.
    """
    importlib.invalidate_caches()
    own_package = module.partition(".")[0]
    sources: dict[str, str] = {}
    seen: set[str] = set()
    pending = [module]
    while pending:
        name = pending.pop()
        package = name.partition(".")[0]
        if name in seen or package == _OUR_PACKAGE:
            continue
        seen.add(name)
        searched = folders + sys.path if package == own_package else folders
        spec = _spec_in(name, searched)
        if not (spec and spec.origin and spec.origin.endswith(".py")):
            continue
        try:
            tree, sources[name] = _parsed(Path(spec.origin).read_bytes())
        except (OSError, SyntaxError, ValueError):
            continue  # importing it says what is wrong
        if parent := name.rpartition(".")[0]:
            pending.append(parent)
        pending += _imports(tree, spec)
    return sources


@lru_cache(maxsize=256)
def _parsed(source: bytes) -> tuple[ast.Module, str]:
    """Its tree, and its text without comments and layout."""
    tree = ast.parse(source)
    return tree, ast.unparse(tree)


def _spec_in(name: str, folders: list[str]) -> ModuleSpec | None:
    """Find a module in these folders, without importing the packages above it."""
    if name == "__main__":
        script = getattr(sys.modules[name], "__file__", None)
        return ModuleSpec(name, None, origin=script)
    package, _, last = name.rpartition(".")
    if package:
        parent = _spec_in(package, folders)
        folders = list(parent.submodule_search_locations or ()) if parent else []
    spec = PathFinder.find_spec(last, folders)
    if spec:
        spec.name = name
    return spec


def _imports(tree: ast.Module, importer: ModuleSpec) -> Iterator[str]:
    """Every imported name that may be a module. In `from a import b`, both a and a.b may be."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 1 and not importer.parent:
            # In a file outside any package, a relative import names a file beside it.
            if node.module:
                yield node.module  # from .tools import search
            else:
                yield from (alias.name for alias in node.names)  # from . import tools
        elif isinstance(node, ast.ImportFrom):
            try:
                source = resolve_name("." * node.level + (node.module or ""), importer.parent)
            except ImportError:
                continue
            yield source
            yield from (f"{source}.{alias.name}" for alias in node.names)

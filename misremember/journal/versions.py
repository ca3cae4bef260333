"""Records in a manifest which releases of which packages have written to its folder."""

import platform
import sys
from functools import cache
from itertools import chain

from misremember import __version__
from misremember.journal.folder import Manifest
from misremember.models.providers import PROVIDERS

# As module or module=package. spaCy and fastembed change what mem0 retrieves.
_MEMORY_PACKAGES = (
    "onnxruntime mem0=mem0ai qdrant_client=qdrant-client spacy fastembed langgraph".split()
)


def note_versions(manifest: Manifest) -> None:
    versions = {"misremember": __version__, "python": platform.python_version()}
    for name in chain(*(provider.packages for provider in PROVIDERS.values()), _MEMORY_PACKAGES):
        module, _, package = name.partition("=")
        if module in sys.modules:
            versions[package or module] = _version_of(package or module)
    earlier = [known for known in manifest.versions if not known.items() < versions.items()]
    if not any(versions.items() <= known.items() for known in earlier):
        earlier.append(versions)
    manifest.versions = earlier


@cache
def _version_of(package: str) -> str:
    from importlib.metadata import version  # slow to import, and a mock run never needs it

    return version(package)

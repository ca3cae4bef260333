"""Which key and address a hosted model is reached with."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, urlsplit

from misremember.errors import InputError
from misremember.models.base import ModelSpec

Environment = Mapping[str, str]

KEY_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
}
_URLS = {
    "openai": ("OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "anthropic": ("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    "gemini": ("GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com/"),
}
# Given no key, the SDKs would look for credentials of their own and send those.
NO_KEY = "no-key-needed"


@dataclass(frozen=True)
class Access:
    base_url: str = field(repr=False)
    key: str = field(repr=False)

    @property
    def address(self) -> str:
        """Host and port: the part of the URL that cannot be a secret."""
        return urlsplit(self.base_url).netloc.rpartition("@")[2]

    def redact(self, text: str, shortest: int = 4) -> str:
        for secret in (self.key, urlsplit(self.base_url).password or ""):
            if len(secret) >= shortest:  # shorter ones are stand-ins, which may be plain words
                for spelling in (secret, quote(secret, safe=""), repr(secret)[1:-1]):
                    text = text.replace(spelling, "[key]")
        return text


def variable(env: Environment, name: str) -> str:
    return env.get(name, "").strip()


def detect_provider(env: Environment) -> str | None:
    for provider, names in KEY_VARIABLES.items():
        if any(variable(env, name) for name in names):
            return provider
    return None


def access_for(spec: ModelSpec, env: Environment) -> Access:
    """A model's own key variable wins. A provider's key never goes to an address in a study."""
    url_variable, default_url = _URLS[spec.provider]
    url = spec.base_url or variable(env, url_variable) or default_url
    host = _host(url, "base_url" if spec.base_url else url_variable)
    inherited = () if spec.base_url else KEY_VARIABLES[spec.provider]
    names = (spec.api_key_env,) if spec.api_key_env else inherited
    for name in names:
        if key := variable(env, name):
            if not (key.isascii() and key.isprintable()) or " " in key:
                raise InputError(f"{name} holds a space or a character that no key has")
            return Access(url, key)
    if _is_local(host) and not spec.api_key_env:
        return Access(url, NO_KEY)
    raise InputError(f"{spec.label} needs a key: set {' or '.join(names) or 'its api_key_env'}")


def _host(url: str, origin: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname
    except ValueError:
        pass
    raise InputError(f"{origin} must be a URL such as http://127.0.0.1:8080/v1")


def _is_local(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".localhost", ".internal", ".lan"))

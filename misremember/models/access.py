"""Where a hosted model's calls go, and which secrets may go with them."""

import ipaddress
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from misremember.core.digest import digest
from misremember.core.errors import InputError
from misremember.core.secrets import hide, hide_url, never_hide
from misremember.core.trial import ModelSpec
from misremember.models.providers import Environment, provider_of, variable

# Given no key, the SDKs would look for credentials of their own and send those.
NO_KEY = "no-key-needed"
_PROXY_KINDS = ("http", "https", "socks5", "socks5h")


@dataclass(frozen=True)
class Access:
    base_url: str = field(repr=False)
    key: str = field(repr=False)

    @property
    def address(self) -> str:
        return _address(self.base_url)

    @property
    def detour(self) -> str:
        """Words that name the proxy, if the HTTP client goes through one to this address."""
        from urllib.request import getproxies, proxy_bypass  # slow to import

        proxies = getproxies()
        for scheme in (urlsplit(self.base_url).scheme, "all"):
            if scheme in proxies and not proxy_bypass(self.address):
                proxy = _address("//" + proxies[scheme].rpartition("//")[2])
                return f" through the proxy {proxy} that {scheme.upper()}_PROXY names"
        return ""


def _url_of(spec: ModelSpec, env: Environment) -> str:
    """Empty for a model that runs in this process."""
    provider = provider_of(spec)
    return spec.base_url or variable(env, provider.url_variable) or provider.url


def server_digest(spec: ModelSpec, env: Environment) -> str:
    """Of its address, with no password in it. Empty for a model that runs in this process."""
    url = _url_of(spec, env).rpartition("@")[2].partition("?")[0].rstrip("/")
    return url and digest(url)


def is_at_home(spec: ModelSpec, env: Environment) -> bool:
    """Whether its calls go to the provider's own address."""
    return _host(spec, env) == urlsplit(provider_of(spec).url).hostname


def access_for(spec: ModelSpec, env: Environment) -> Access:
    """A model's own key variable wins. A provider's key never goes to an address in a study."""
    url, host = _url_of(spec, env), _host(spec, env)
    hide_url(url)
    never_hide([spec.name])
    inherited = () if spec.base_url else provider_of(spec).key_variables
    names = (spec.api_key_env,) if spec.api_key_env else inherited
    for name in names:
        if key := variable(env, name):
            if not (key.isascii() and key.isprintable()) or " " in key:
                raise InputError(f"{name} holds a space or a character that no key has")
            hide(key)
            return Access(url, key)
    if _is_local(host) and not spec.api_key_env:
        return Access(url, NO_KEY)
    raise InputError(f"{spec.label} needs a key: set {' or '.join(names) or 'its api_key_env'}")


@contextmanager
def making_client(spec: ModelSpec) -> Iterator[None]:
    """An SDK reads the environment as its client is made, and has no switch against that."""
    check_network_variables()
    withheld = provider_of(spec).private_variables if spec.base_url else ()
    hidden = {name: os.environ.pop(name) for name in withheld if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)


def check_network_variables() -> None:
    """The HTTP client would fail on a bad proxy or certificate file, even where it needs none."""
    import ssl  # these are slow to import
    from urllib.request import getproxies

    if authorities := os.environ.get("SSL_CERT_FILE"):
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(authorities)
        except OSError:
            raise InputError(
                f"SSL_CERT_FILE must name a file of certificates, and {authorities} is none"
            ) from None
    proxies = getproxies()
    if "*" in proxies.get("no", "").replace(" ", "").split(","):
        return
    for scheme in ("http", "https", "all"):
        if proxies.get(scheme, "").lower().rpartition("://")[0] not in ("", *_PROXY_KINDS):
            kinds = ", ".join(f"{kind}://" for kind in _PROXY_KINDS)
            raise InputError(
                f"{scheme.upper()}_PROXY names a kind of proxy that cannot be used; "
                f"expected one of: {kinds}"
            )


def _address(url: str) -> str:
    """Host and port: the part of a URL that cannot be a secret."""
    return urlsplit(url).netloc.rpartition("@")[2]


def _host(spec: ModelSpec, env: Environment) -> str:
    try:
        parts = urlsplit(_url_of(spec, env))
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname
    except ValueError:
        pass
    origin = "base_url" if spec.base_url else provider_of(spec).url_variable
    raise InputError(f"{origin} must be a URL such as http://127.0.0.1:8080/v1")


def _is_local(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".localhost", ".internal", ".lan"))

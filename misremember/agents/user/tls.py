"""A service's private certificate authority, and the client certificate that it asks for."""

import ssl
from pathlib import Path

import httpx2

from misremember.agents.user.placeholders import ENV, placeholders_in
from misremember.core.digest import Data
from misremember.core.errors import InputError

TLS_KEYS = ("ca_file", "client_certificate", "client_key")


def read_tls(table: Data) -> dict[str, str]:
    paths = {}
    for key in TLS_KEYS:
        if (path := table.get(key)) is None:
            continue
        if not isinstance(path, str) or not all(n.startswith(ENV) for n in placeholders_in(path)):
            raise InputError(f"{key}: expected the path of a PEM file, in quotes")
        paths[key] = path.strip().replace("\\", "/")
    if "client_key" in paths and "client_certificate" not in paths:
        raise InputError("client_key: it goes with client_certificate, which is missing")
    return paths


def tls_context(files: dict[str, Path]) -> ssl.SSLContext:
    for key, path in files.items():
        if not path.is_file():
            raise InputError(f"{key}: {path} is not a file")
    try:
        if authority := files.get("ca_file"):
            context = ssl.create_default_context(cafile=authority)
        else:
            context = httpx2.create_ssl_context()
    except OSError:
        raise InputError(f"ca_file: {authority} holds no certificate in PEM format") from None
    if certificate := files.get("client_certificate"):
        try:  # with no password given, OpenSSL would wait for one at the terminal
            context.load_cert_chain(certificate, files.get("client_key"), password="")
        except OSError:
            raise InputError(
                f"client_certificate: expected a PEM certificate in {certificate}, and its key, "
                "with no password, in that file or in client_key"
            ) from None
    return context


def tls_problem(error: Exception) -> str:
    """What to do about an error that sending again cannot mend. Empty for any other."""
    said = str(error).upper().replace(" ", "_")
    if "MISMATCH" in said or "CERTIFICATE_HAS_EXPIRED" in said:
        return "its certificate has expired, or is not for this address"
    if "CERTIFICATE_VERIFY_FAILED" in said:
        return (
            "its certificate is not trusted; if a private authority signed it, name that in ca_file"
        )
    if "CERTIFICATE_REQUIRED" in said or "ALERT_UNKNOWN_CA" in said or "BAD_CERTIFICATE" in said:
        return "it wants a client certificate that it trusts; name one in client_certificate"
    if "WRONG_VERSION_NUMBER" in said or "RECORD_LAYER_FAILURE" in said:
        return "it does not speak TLS; its url may have to start with http://"
    return ""

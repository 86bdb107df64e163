"""Network settings for package downloads, and recognising index failures in uv's log."""

import os
import re
from pathlib import Path

from swt_audit.sandboxes.base import Mount
from swt_audit.sandboxes.relay import INDEX_VARIABLES, PROXY_VARIABLES, certificates, cleaned

UV_VARIABLES = {"UV_NO_CONFIG": "1", "UV_PYTHON_DOWNLOADS": "never", "UV_NO_WRAP": "1"}

_NETWORK_VARIABLES = (*PROXY_VARIABLES, *INDEX_VARIABLES, "NO_PROXY", "no_proxy", "UV_HTTP_TIMEOUT")
_CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "MAMBA_SSL_VERIFY", "NODE_EXTRA_CA_CERTS", "PIP_CERT"),
    "CARGO_HTTP_CAINFO",
)
_UNREACHABLE = re.compile(
    "Request failed after|dns error|error sending request|error reading a body|network timeout"
    "|HTTP status client error \\(40[137]|lack of valid authentication|returned a 403"
)
_BUILD_SCRIPT_OUTPUT = re.compile(r"(?i)build backend returned an error|\[std(?:out|err)\]")
_UNDATED = re.compile(r"\b(?:pip|setuptools|wheel)-\S+ is missing an upload date")


def with_credentials() -> dict[str, str]:
    """Returns the user's proxy and index variables that hold a password or token, unmasked."""
    given = {name: os.environ.get(name, "") for name in (*PROXY_VARIABLES, *INDEX_VARIABLES)}
    return {name: value for name, value in given.items() if value != cleaned(value)}


def network_access() -> tuple[list[Mount], dict[str, str]]:
    """Returns the certificates and proxy settings that a download needs, without credentials."""
    variables = {name: os.environ[name] for name in _NETWORK_VARIABLES if name in os.environ}
    variables |= {name: cleaned(value) for name, value in with_credentials().items()}
    path = Path(certificates()).resolve()
    return [Mount.in_place(path)], variables | dict.fromkeys(_CERTIFICATE_VARIABLES, str(path))


def index_failure(log: str) -> str | None:
    """Returns what is wrong with the package index, if uv's log shows that it is at fault."""
    if _UNREACHABLE.search(log) and not _BUILD_SCRIPT_OUTPUT.search(log):
        return "cannot reach the Python package index"
    return "the package index gives no upload times (PEP 700)" if _UNDATED.search(log) else None

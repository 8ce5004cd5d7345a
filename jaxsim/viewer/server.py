"""Starting and stopping viser's server."""

import contextlib
import importlib.util
import ipaddress
import socket
import warnings
from collections.abc import Iterator
from typing import Any

from ..errors import JaxsimWarning, SceneError

# viser fades its canvas in, and leaves it pale for good if the lighting changes meanwhile.
NO_FADE = "<style>canvas { opacity: 1 !important }</style>"


def require_viser() -> None:
    for module, package in (("viser", "viser"), ("skimage", "scikit-image")):
        if importlib.util.find_spec(module) is None:
            raise SceneError(
                f'The viewer needs {package}. Run pip install ".[viewer]" in the clone, or pip '
                "install viser scikit-image. Cameras need neither."
            )


def _address(host: str, port: int) -> str:
    """viser waits for ever on a host or a port that it cannot have, so that is tried first."""
    try:
        family, kind, _, _, place = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        with socket.socket(family, kind) as trial:
            trial.bind((place[0], 0))
    except (OSError, UnicodeError) as error:
        raise SceneError(
            f"The viewer cannot serve on {host!r}: {error}. Give ViewerOptions(host=) an address "
            "of this machine, or leave it out."
        ) from None
    return str(place[0])


def _is_free(address: str, port: int) -> bool:
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with contextlib.suppress(OSError):
            trial.bind((address, port))
            return True
    return False


@contextlib.contextmanager
def _hushed() -> Iterator[None]:
    """viser prints its banners through rich, which in a notebook bypasses stdout."""
    import rich

    console = rich.get_console()
    before, console.quiet = console.quiet, True
    try:
        yield
    finally:
        console.quiet = before


def start(host: str, port: int) -> Any:
    require_viser()
    import viser

    address = _address(host, port)
    free = next((p for p in range(port, min(port + 100, 65536)) if _is_free(address, p)), 0)
    with _hushed():
        server = viser.ViserServer(address, free, label="jaxsim", verbose=False)
    if port not in (0, server.get_port()):
        message = f"Port {port} is busy, so the viewer is at {url_of(server)}."
        warnings.warn(message, JaxsimWarning, stacklevel=4)
    server.gui.configure_theme(show_logo=False, show_share_button=False, control_width="large")
    return server


def url_of(server: Any) -> str:
    host = ipaddress.ip_address(server.get_host().partition("%")[0])
    name = "localhost" if host.is_unspecified else f"[{host}]" if host.version == 6 else host
    return f"http://{name}:{server.get_port()}"


def stop(server: Any) -> None:
    with _hushed():
        server.stop()

"""The socket that the server listens on."""

import errno
import ipaddress
import os
import socket

from keras_seq.errors import InputError, check_number


def listen(host: str, port: int) -> socket.socket:
    check_number("port", port, at_least=0, at_most=65535, whole=True)
    try:
        choices = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot find the host {host!r}: {error}. Give --host an address of this machine."
        ) from error
    family, kind, _, _, address = min(choices, key=lambda choice: choice[0] != socket.AF_INET)
    # asyncio turns Nagle's algorithm off only if the protocol is named. With it on, every answer
    # on a connection that is kept open is 40 ms late.
    listener = socket.socket(family, kind, socket.IPPROTO_TCP)
    try:
        if os.name == "posix":  # a restart need not wait. On Windows this would share the port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        listener.listen()
    except OSError as error:
        listener.close()
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use on {host}. Choose another with --port, or let --port 0 "
                "find a free one."
            ) from error
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --host or "
            "--port."
        ) from error
    return listener


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def get_listener_url(listener: socket.socket) -> str:
    """An address that a browser on this machine can open."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"

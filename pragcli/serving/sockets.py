"""Listens on a port, and serves an application there."""

import socket
from contextlib import suppress

import uvicorn
from fastapi import FastAPI

from pragcli.core.errors import UserError


def listen(host: str, port: int) -> socket.socket:
    """Return a listening socket, or raise `UserError` if the address can't be used."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise UserError(
            f"Can't listen on {host}, port {port}: {error.strerror}. Choose another `port`."
        ) from None


def serve(app: FastAPI, listener: socket.socket) -> None:
    """Serve until the user interrupts."""
    with suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])

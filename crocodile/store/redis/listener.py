"""Hearing rings, on a subscription of its own."""

from typing import get_args

from crocodile.errors import StoreUnavailable
from crocodile.store.protocol import Ring
from crocodile.store.redis.server import FAILURES, Server

_RINGS = get_args(Ring)


class Subscription:
    def __init__(self, server: Server) -> None:
        self._server, self._wire = server, server.subscribe()
        self._wire.socket.setblocking(False)

    def fileno(self) -> int:
        return self._wire.socket.fileno()

    def read(self) -> set[Ring]:
        server = self._server
        try:
            messages = {text.decode(errors="replace") for _, _, text in self._wire.arrived()}
        except FAILURES as failure:
            raise StoreUnavailable(str(server.explain(failure))) from None
        heard = [text for text in messages if text.startswith(server.database) and not text.startswith(server.voice)]
        return {ring for text in heard for ring in _RINGS if text.endswith(ring)}

    def close(self) -> None:
        self._wire.close()

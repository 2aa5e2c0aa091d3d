"""The serial link to the board, the board's firmware, and a simulated board."""

# MicroPython and `predict` both import this package without needing the client,
# so the client is imported only when it is asked for.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from cracktone_bridge.board import open_board
else:

    def __getattr__(name: str) -> object:
        if name != "open_board":
            raise AttributeError(name)
        from cracktone_bridge.board import open_board

        return open_board


__all__ = ["open_board"]

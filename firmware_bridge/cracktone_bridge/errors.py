"""The errors of a board and its link, and the base of every error that reaches a user as one message."""


class CracktoneError(Exception):
    """A failure whose message names the file or port, the cause and, where there is one, the cure."""


class SettingError(CracktoneError, ValueError):
    """A setting or a request that a board, real or simulated, cannot accept."""


class BoardError(CracktoneError):
    """A board that cannot be reached, or cannot do what was asked."""


class LinkLost(BoardError):
    """The board stopped answering. Its client stays usable: the next call tries again."""

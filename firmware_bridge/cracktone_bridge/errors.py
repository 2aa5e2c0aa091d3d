"""Board and link errors, and the base class of all errors shown to users."""


class CracktoneError(Exception):
    """A failure whose message names the file or port, the cause and, if known, the remedy."""


class SettingError(CracktoneError, ValueError):
    """A setting or a request that a board, real or simulated, cannot accept."""


class BoardError(CracktoneError):
    """A board that cannot be reached, or cannot do what was asked."""


class LinkLost(BoardError):
    """The board stopped answering. Its client stays usable: the next call tries again."""

"""The errors that reach a user as one message."""

from cracktone_bridge.errors import CracktoneError

__all__ = ["CracktoneError", "InputError"]


class InputError(CracktoneError, ValueError):
    """Data, a model or an option that cannot be used as given."""

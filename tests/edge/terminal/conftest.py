from tests.driven_clock import driven_clock

__all__ = ["driven_clock"]

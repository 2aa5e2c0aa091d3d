"""What runs on the Raspberry Pi: readers, features, models, records and the technician's page."""

from cracktone_edge.errors import CracktoneError, InputError
from cracktone_edge.model import UNKNOWN, Model, Verdicts, load_model

__all__ = ["UNKNOWN", "CracktoneError", "InputError", "Model", "Verdicts", "load_model"]

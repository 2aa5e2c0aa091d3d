# SHIM
# ruff: noqa
from cracktone_host.microwave.validation import assess as assess, percent as percent

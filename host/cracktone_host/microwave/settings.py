# SHIM
# ruff: noqa
from cracktone_host.microwave.training import Settings as Settings

# SHIM
# ruff: noqa
from cracktone_host.microwave.export import micropython_source

source = micropython_source

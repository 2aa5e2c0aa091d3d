# SHIM
# ruff: noqa
from cracktone_host.microwave.export import c_source

source = c_source

# SHIM
# ruff: noqa
from cracktone_host.microwave.dataset import grouped_folds as grouped_folds

# SHIM
# ruff: noqa
from cracktone_host.microwave.dataset import (
    LIFTED as LIFTED,
    TrainingSet as TrainingSet,
    check_sweeps as check_sweeps,
    evenly as evenly,
    is_lifted as is_lifted,
    is_simulated as is_simulated,
    tone_columns as tone_columns,
    training_set as training_set,
    within_band as within_band,
)

# SHIM
# ruff: noqa
from cracktone_host.microwave.training import complete_tables as complete_tables, trained_model as trained_model
from cracktone_host.microwave.svm import Classifier as Classifier, with_sound_region as with_sound_region

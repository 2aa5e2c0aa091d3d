"""`mw train --method paper`: the paper's recipe, under the same settings as the default."""

from collections.abc import Mapping

from cracktone_edge.errors import InputError
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_host.microwave.paper import recipe
from cracktone_host.microwave.reader import Reader
from cracktone_host.microwave.settings import Settings
from cracktone_host.microwave.training import with_origin
from cracktone_host.microwave.training_set import within_band
from cracktone_host.trained import TrainedModel


def train_by_the_paper(sweeps: Sweeps, settings: Settings, provenance: Mapping[str, object]) -> TrainedModel:
    if settings.tones_hz is not None or settings.reader != Reader():
        raise InputError("the paper's recipe ranks the tones itself, so it takes no list of tones, noise or drift")
    trained = recipe.train(within_band(sweeps, settings.band_hz), settings.tone_count, settings=settings)
    return with_origin(trained, sweeps, provenance)

"""One block's forecast, from hand samples, a harvest total or a calibration made elsewhere."""

from dataclasses import dataclass
from operator import index
from typing import Literal, SupportsIndex

import numpy as np

from cropload.core.columns import Bools, Floats
from cropload.core.crops import Crop, crop_named
from cropload.core.errors import InputError
from cropload.forecast.calibration import Calibration, Setup
from cropload.forecast.counts import PlantCounts
from cropload.forecast.fit import MIN_SAMPLES, Fit, Method, assumed_ratio, find_slips, fit_samples
from cropload.forecast.predict import Growth, Yields, predict, with_interval
from cropload.forecast.settings import BlockSettings

_GRAMS_NOT_KG = 300
_HARVEST_TOTAL_ERROR = 0.02


@dataclass(frozen=True, eq=False)
class Block:
    """All that is known of a block.

    Attributes:
        row_names: by row number.
        plant_names, counts, weighed_kg: by listed plant; a weight is NaN where there is none.
        bunches: by listed plant, as counted by hand when it was weighed, or NaN.
    """

    name: str
    row_names: list[str]
    plant_names: list[str]
    counts: PlantCounts
    weighed_kg: Floats
    setup: Setup
    settings: BlockSettings
    bunches: Floats

    @property
    def crop(self) -> Crop:
        return crop_named(self.settings.crop)

    @property
    def plants(self) -> int:
        """How many plants its total is for."""
        return self.settings.plants or len(self.counts)

    @property
    def weighed(self) -> Bools:
        """(N,) which plants have a weight."""
        return ~np.isnan(self.weighed_kg)

    def label(self, plant: SupportsIndex) -> str:
        """A listed plant's name in a sentence."""
        row = self.row_names[self.counts.row[index(plant)]]
        name = f"{self.crop.plant} {self.plant_names[plant]}"
        return f"row {row} {name}" if row else name


@dataclass(frozen=True, eq=False)
class BlockForecast:
    """A block's yields and what they rest on.

    Attributes:
        samples: (N,) the plants that the line was fitted to.
        slips: (N,) weighed plants left out because their weight looks mistyped.
        samples_only: the total from the samples' mean, without the counts.
    """

    block: Block
    source: Literal["samples", "harvest", "borrowed"]
    calibration: Calibration
    growth: Growth
    plants: Yields
    rows: Yields
    total: Yields
    samples: Bools
    slips: Bools
    samples_only: Yields | None = None


def from_samples(block: Block, method: Method = "regression", confidence: float = 0.9) -> BlockForecast:
    """Calibrate on the block's own weighed plants."""
    counts, growth = block.counts, block.settings.growth()
    load = np.where(counts.counted, counts.count / counts.typical_count, 1)
    slips = np.zeros(len(counts), bool)
    slips[block.weighed] = find_slips(load[block.weighed], block.weighed_kg[block.weighed])
    trusted_kg = np.where(slips, np.nan, block.weighed_kg)
    samples = counts.counted & ~np.isnan(trusted_kg)
    bearing = (counts.count > 0) & (trusted_kg > 0)
    if bearing.sum() < MIN_SAMPLES:
        raise InputError(
            f"A calibration needs at least {MIN_SAMPLES} {block.crop.plants} with both a count and a "
            f"plausible weight above 0; there are {bearing.sum()}. Weigh 15 to 20."
        )
    usual_kg = np.median(trusted_kg[bearing])
    if usual_kg > max(_GRAMS_NOT_KG, np.median(counts.count[bearing])):
        raise InputError(
            f"The samples weigh about {usual_kg:.0f} kg. For grams, name the column weight_g."
        )

    fit = fit_samples(counts[samples], trusted_kg[samples], counts.typical_count, method)
    calibration = _calibration(block, fit, method, int(samples.sum()), growth)
    yields = predict(counts, fit, trusted_kg, growth, block.plants - len(counts), confidence)
    alone = _from_mean(trusted_kg[~np.isnan(trusted_kg)], block.plants, growth, confidence)
    return BlockForecast(block, "samples", calibration, growth, *yields, samples, slips, alone)


def from_harvest(block: Block, harvest_kg: float, confidence: float = 0.9) -> BlockForecast:
    """Share out a weighed harvest by count, which gives a calibration for later seasons."""
    counts, settings = block.counts, block.settings
    if not settings.plants:
        raise InputError("A harvest total needs the number of plants that it was picked from.")
    if not np.any(counts.count > 0):
        raise InputError("No fruit was counted, so the harvest cannot calibrate the counts.")
    unit = _unweighed(block, assumed_ratio(1, counts.typical_count, 0), Growth(), 0.68)[2]
    error = float(np.hypot((unit.high_kg[0] - unit.kg[0]) / unit.kg[0], _HARVEST_TOTAL_ERROR))
    fit = assumed_ratio(harvest_kg / unit.kg[0], counts.typical_count, error)
    # The harvest's berries are the ones weighed, whenever they were counted.
    calibration = _calibration(block, fit, "ratio", 0, Growth()).model_copy(
        update={"berry_weight_g": settings.berry_at_harvest_g}
    )
    plants, rows, _ = _unweighed(block, fit, Growth(), confidence)
    total, none = Yields(*np.full((3, 1), harvest_kg)), np.zeros(len(counts), bool)
    return BlockForecast(block, "harvest", calibration, Growth(), plants, rows, total, none, none)


def from_calibration(block: Block, calibration: Calibration, confidence: float = 0.9) -> BlockForecast:
    """Borrow the calibration of an earlier season or a like block."""
    fit, growth = calibration.transfer(block.setup, block.settings, block.counts.typical_count)
    none = np.zeros(len(block.counts), bool)
    yields = _unweighed(block, fit, growth, confidence)
    return BlockForecast(block, "borrowed", calibration, growth, *yields, none, none)


def _unweighed(
    block: Block, fit: Fit, growth: Growth, confidence: float
) -> tuple[Yields, Yields, Yields]:
    listed = len(block.counts)
    return predict(block.counts, fit, np.full(listed, np.nan), growth, block.plants - listed, confidence)


def _calibration(block: Block, fit: Fit, method: Method, samples: int, growth: Growth) -> Calibration:
    return Calibration(
        block=block.name,
        setup=block.setup,
        method=method,
        samples=samples,
        berry_weight_g=block.settings.berry_now_g,
        growth_factor=growth.factor,
        fit=fit,
    )


def _from_mean(weights_kg: Floats, plants: int, growth: Growth, confidence: float) -> Yields:
    size = len(weights_kg)
    kg, variance = plants * weights_kg.mean(), plants * (plants - size) * weights_kg.var(ddof=1) / size
    return with_interval(np.array([kg]), np.array([variance]), size - 1, np.zeros(1), growth, confidence)

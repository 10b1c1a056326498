"""The forecast's page, and the parts of it that other pages share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cropload.core import units
from cropload.forecast.block import BlockForecast
from cropload.forecast.checks import Checks, check_samples
from cropload.forecast.counts import PlantCounts
from cropload.forecast.plan import ENOUGH_SAMPLES, choose_plants
from cropload.report.charts import ACCENT, ALERT, MUTED, SECOND, chart, label
from cropload.report.page import write_page

MOST_CHARTED_BLOCKS = 24


def write_report(
    path: Path,
    blocks: Sequence[BlockForecast],
    confidence: float,
    problems: list[str],
    notes: list[str],
    models: list[str],
) -> None:
    """Write the page for these blocks."""
    write_page(
        path,
        "forecast.html",
        views=[BlockView(block, confidence) for block in blocks],
        most_charted=MOST_CHARTED_BLOCKS,
        problems=problems,
        notes=notes,
        models=models,
    )


@dataclass(frozen=True, eq=False)
class BlockView:
    """What the macros of `forecast_parts.html` show of a block."""

    forecast: BlockForecast
    confidence: float
    units = units

    @property
    def area_ha(self) -> float | None:
        """The area, if the total is for all of it."""
        settings = self.forecast.block.settings
        return settings.area_ha if settings.plants else None

    @property
    def rows(self) -> list[tuple[str, int, int, float, float, float]]:
        """Each row's name, plants, counted plants, and kg with its interval."""
        block, rows = self.forecast.block, self.forecast.rows
        plants, counted = (
            np.bincount(block.counts.row),
            np.bincount(block.counts.row, block.counts.counted),
        )
        return list(
            zip(block.row_names, plants, counted, rows.kg, rows.low_kg, rows.high_kg, strict=True)
        )

    @cached_property
    def checks(self) -> Checks:
        """The cross-validation of the block's samples."""
        return check_samples(self.forecast)

    @property
    def explained(self) -> float:
        """The share of the samples' variance in weight that the counts predict, each from the others."""
        missed = np.nanmean((self._kg - self.checks.held_out_kg) ** 2)
        return max(0.0, float(1 - missed / max(self._kg.var(ddof=1), 1e-12)))

    @property
    def outlying(self) -> list[tuple[str, float, float, float, bool]]:
        """Each doubtful sample's name, count, weight, expected weight, and whether it was left out."""
        forecast, block = self.forecast, self.forecast.block
        doubtful = forecast.slips.copy()
        doubtful[forecast.samples] = self.checks.outlying
        expected = forecast.calibration.fit.weight_kg(block.counts)
        expected[forecast.samples] = self.checks.held_out_kg
        return [
            (block.label(i), block.counts.count[i], block.weighed_kg[i], expected[i], forecast.slips[i])
            for i in np.flatnonzero(doubtful)
        ]

    @property
    def more_to_weigh(self) -> list[str]:
        """Plants that would bring the samples up to enough."""
        block, lacking = self.forecast.block, ENOUGH_SAMPLES - int(self.forecast.samples.sum())
        return [block.label(plant) for plant in choose_plants(block.counts, lacking, block.weighed)]

    def chart(self, name: str) -> str:
        """The address of the chart `fit`, `errors`, `sections` or `sizes`."""
        return chart(getattr(self, f"_draw_{name}"))

    @property
    def _kg(self) -> np.ndarray:
        return self.forecast.block.weighed_kg[self.forecast.samples]

    def _draw_fit(self, axes: Axes) -> None:
        counts, fit = self.forecast.block.counts, self.forecast.calibration.fit
        sampled = counts.count[self.forecast.samples]
        line = np.linspace(0, max(np.nanpercentile(counts.count, 99), sampled.max()), 100)
        axes.plot(
            line, fit.weight_kg(PlantCounts(np.zeros(len(line), int), line)), color=SECOND, linewidth=2
        )
        colours = np.where(self.checks.outlying, ALERT, ACCENT).tolist()
        axes.scatter(sampled, self._kg, 22, colours, zorder=3, rasterized=len(sampled) > 500)
        axes.set(
            xlabel=f"{self.forecast.block.crop.fruits.capitalize()} counted",
            ylabel="Weight when sampled (kg)",
            xlim=(0, None),
            ylim=(0, None),
        )

    def _draw_errors(self, axes: Axes) -> None:
        errors = (self.checks.held_out_kg - self._kg) / self._kg.mean()
        reach = max(np.nanmax(np.abs(errors)), 0.05)
        axes.hist(errors, np.linspace(-reach, reach, 10).tolist(), color=ACCENT, rwidth=0.92)
        axes.set(xlabel="Predicted minus weighed, as a share of the mean weight", ylabel="Samples")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))

    def _draw_sections(self, axes: Axes) -> None:
        block, section = self.forecast.block, self.checks.section
        place, row = np.arange(section.max() + 1), block.counts.row[self.forecast.samples]
        axes.bar(place - 0.2, np.bincount(section, self._kg), 0.38, color=SECOND, label="Weighed")
        axes.bar(
            place + 0.2,
            np.bincount(section, self.checks.section_kg),
            0.38,
            color=ACCENT,
            label="Predicted",
        )
        ends = [dict.fromkeys(row[section == each][[0, -1]]) for each in place]
        axes.set_xticks(place, ["–".join(label(block.row_names[end]) for end in pair) for pair in ends])
        axes.set(xlabel="Row", ylabel="The section's samples (kg)")
        axes.margins(y=0.2)
        axes.legend(ncols=2, loc="upper right")

    def _draw_sizes(self, axes: Axes) -> None:
        axes.plot(self.checks.sizes, self.checks.errors_alone, "o--", color=MUTED, label="Samples alone")
        axes.plot(self.checks.sizes, self.checks.errors, "o-", color=ACCENT, label="With the counts")
        plants = self.forecast.block.crop.plants.capitalize()
        axes.set(xlabel=f"{plants} weighed", ylabel="Mean error of the total", ylim=(0, None))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend()

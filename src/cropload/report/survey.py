"""The grower's page for a surveyed block."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from cropload.core.columns import Floats
from cropload.core.crops import Crop
from cropload.forecast.block import BlockForecast
from cropload.geometry.layout import Layout
from cropload.report.charts import ACCENT, chart
from cropload.report.forecast import BlockView
from cropload.report.gallery import thumbnail
from cropload.report.page import write_page
from cropload.report.yield_map import BlockMap


@dataclass(frozen=True, eq=False, kw_only=True)
class SurveyPage:
    """All that the page shows.

    Attributes:
        unit: what is counted out in thinning: `bunches` or `fruit`.
        plants, thinning, plan, refilm: the survey's tables.
        route: (N, 2) the GPS logs in the layout's metres.
        sizes: how many fruit have each diameter, in tenths of a millimetre.
        pass_notes, overlays: texts and pictures, each with the name of its pass.
        true_kg: the true harvest of a rendered block.
    """

    name: str
    crop: Crop
    unit: str
    layout: Layout
    plants: pd.DataFrame
    forecast: BlockForecast | None
    confidence: float
    area_from_layout: bool
    target_kg: float | None
    thinning: pd.DataFrame | None
    plan: pd.DataFrame | None
    refilm: pd.DataFrame
    route: Floats
    sizes: Mapping[int, int]
    pass_notes: list[tuple[str, str]]
    overlays: list[tuple[str, Path]]
    model: str
    problems: list[str]
    notes: list[str]
    true_kg: float | None

    def write(self, path: Path) -> None:
        view = BlockView(self.forecast, self.confidence) if self.forecast else None
        write_page(path, "survey.html", page=self, view=view, thumbnail=thumbnail)

    def yield_map(self) -> str:
        """Yields, or counts if there is no forecast. Plants that were only estimated stay grey."""
        weighed, counted = (self.plants[name].notna().to_numpy() for name in ("weighed_kg", "count"))
        column, title = (
            ("yield_kg", f"kg per {self.crop.plant}") if self.forecast else ("count", "Fruit counted")
        )
        values = np.where(counted, self.plants[column], np.nan)
        return self._map.chart(values, title, "viridis_r", weighed, self.route)

    def thinning_map(self) -> str:
        zones = pd.DataFrame(self.thinning_lines("zone"))
        in_units = zones["remove_units"].notna().all()
        amount = zones["remove_units" if in_units else "remove_kg"] / zones["plants"]
        title = f"{self.units.capitalize() if in_units else 'kg'} to remove per {self.crop.plant}"
        return self._map.chart(
            np.repeat(amount.to_numpy(), zones["plants"].astype(int)), title, "YlOrBr"
        )

    def thinning_lines(self, level: str) -> list[Any]:
        assert self.thinning is not None
        lines = self.thinning[self.thinning["level"] == level]
        return list(
            lines.rename(columns={f"remove_{self.unit}": "remove_units"}).itertuples(index=False)
        )

    @property
    def units(self) -> str:
        return self.crop.fruits if self.unit == "fruit" else self.unit

    def size_chart(self) -> str:
        def draw(axes: Axes) -> None:
            low, high = self.size_quantiles([0.002, 0.998])
            step = max(round((high - low) / 3), 1) / 10
            edges = np.arange(low - step, high + 2 * step, step) - 0.05
            axes.hist(self._diameters_mm, edges.tolist(), weights=self._shares, color=ACCENT, rwidth=0.9)
            axes.set(xlabel="Diameter (mm)", ylabel="Share of the fruit")
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))

        return chart(draw, 10, 2.3)

    def size_quantiles(self, shares: list[float]) -> list[float]:
        """The diameters in millimetres below which these shares of the fruit lie."""
        return list(np.quantile(self._diameters_mm, shares, weights=self._shares, method="inverted_cdf"))

    @property
    def _diameters_mm(self) -> Floats:
        return np.array([tenths / 10 for tenths in self.sizes])

    @property
    def _shares(self) -> Floats:
        total = sum(self.sizes.values())
        return np.array([fruit / total for fruit in self.sizes.values()])

    @cached_property
    def _map(self) -> BlockMap:
        return BlockMap(self.layout)

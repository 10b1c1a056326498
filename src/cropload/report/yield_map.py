"""A block seen from above, turned so that its rows run across the page."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import offset_copy

from cropload.core.columns import Bools, Floats
from cropload.geometry.layout import Layout
from cropload.report.charts import ALERT, MUTED, chart, label

_WIDTH_IN, _MOST_LABELS, _MOST_VECTOR_CELLS = 10.0, 30, 3000
_UNMEASURED = "#dcd9e0"


@dataclass(frozen=True, eq=False)
class BlockMap:
    """Draws one value for each plant, in the layout's order."""

    layout: Layout

    def chart(
        self,
        values: Floats,
        title: str,
        colours: str,
        weighed: Bools | None = None,
        route: Floats | None = None,
    ) -> str:
        """The map's address. NaN is not measured; `route` is (N, 2) metres."""
        cells = self._cells
        length_m, breadth_m = np.ptp(cells.reshape(-1, 2), axis=0)
        height_in = float(
            np.clip(0.8 * _WIDTH_IN * breadth_m / length_m, 0.6, 3.8 if len(cells) < 300 else 7)
        )

        def draw(axes: Axes) -> None:
            legend = self._draw_plants(axes, values, title, colours)
            if weighed is not None and weighed.any():
                rings = {
                    "marker": "o",
                    "linestyle": "",
                    "markersize": 5,
                    "color": "white",
                    "mec": "black",
                }
                legend += axes.plot(*cells[weighed].mean(1).T, label="Weighed", **rings)  # type: ignore[arg-type]
            self._draw_rows(axes)
            if route is not None and len(route):
                xy = self._turned(route[:: len(route) // 20_000 + 1])
                axes.plot(
                    *xy.T, ".", markersize=1, color=ALERT, rasterized=True, scalex=False, scaley=False
                )
                legend.append(Line2D([], [], color=ALERT, linestyle=":", label="GPS log"))
            if legend:
                axes.figure.legend(handles=legend, loc="outside lower center", ncols=3)

        return chart(draw, _WIDTH_IN, height_in + 0.8)

    def _draw_plants(self, axes: Axes, values: Floats, title: str, colours: str) -> list[Patch | Line2D]:
        many, measured = len(values) > _MOST_VECTOR_CELLS, np.isfinite(values)
        plants = PolyCollection(
            list(self._cells),
            array=values,
            cmap=colormaps[colours].with_extremes(bad=_UNMEASURED),
            edgecolors="white",
            linewidths=0 if many else 0.5,
            rasterized=many,
        )
        axes.add_collection(plants)
        if measured.any():
            low, high = np.percentile(values[measured], [1, 99])
            plants.set_clim(min(low, high / 2), high or 1)
            bar = axes.figure.colorbar(plants, cax=axes.inset_axes((1.02, 0, 0.018, 1)), label=title)
            bar.outline.set_visible(False)
        return [] if measured.all() else [Patch(color=_UNMEASURED, label="Not measured")]

    def _draw_rows(self, axes: Axes) -> None:
        paths = [self._turned(row.line.path) for row in self.layout.rows]
        axes.add_collection(LineCollection(paths, colors=MUTED, linewidths=0.5, zorder=0))
        every = len(paths) // _MOST_LABELS + 1
        for row, path in zip(self.layout.rows[::every], paths[::every], strict=True):
            side = -1 if path[0, 0] <= path[-1, 0] else 1
            align = "right" if side < 0 else "left"
            offset = {"xytext": (5 * side, 0), "textcoords": "offset points"}
            axes.annotate(label(row.name), tuple(path[0]), ha=align, va="center", **offset)  # type: ignore[arg-type]
        axes.set(aspect="equal", yticks=[], xlabel="Metres along the rows; each is named at its start")
        axes.spines["left"].set_visible(False)
        axes.margins(0.01, 0.03)
        axes.autoscale_view()
        if self.layout.origin:
            self._draw_north(axes)

    def _draw_north(self, axes: Axes) -> None:
        corner = offset_copy(axes.transAxes, axes.get_figure(root=True), -60, -30, "points")
        tip = tuple(22 * self._turn @ (0, 1))
        arrow = {"arrowstyle": "<|-", "color": MUTED, "shrinkA": 0, "shrinkB": 0}
        axes.annotate(
            "N",
            (0, 1),
            tip,
            corner,
            "offset points",
            arrow,
            False,
            ha="center",
            va="center",
            color=MUTED,
        )

    @cached_property
    def _turn(self) -> Floats:
        start, end = self.layout.rows[0].line.path[[0, -1]]
        east, north = (end - start) / np.linalg.norm(end - start)
        return np.array([[east, north], [-north, east]])

    def _turned(self, xy: Floats) -> Floats:
        turned: Floats = (xy - self.layout.rows[0].line.path[0]) @ self._turn.T
        return turned

    @cached_property
    def _cells(self) -> Floats:
        """(N, 4, 2) each plant's rectangle."""
        ends = np.vstack(
            [self._turned(row.line.points(row.reach_m.ravel())) for row in self.layout.rows]
        )
        start, end = ends[::2], ends[1::2]
        ahead = (end - start) / np.maximum(np.linalg.norm(end - start, axis=1), 1e-9)[:, None]
        aside = ahead[:, ::-1] * (-1, 1) * 0.4 * (self.layout.row_spacing_m or 2.5)
        return np.stack([start + aside, end + aside, end - aside, start - aside], 1)

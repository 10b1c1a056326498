"""The page on the Medjool paper's experiment: errors, box plots and principal components."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from cropload.core.columns import Pixels
from cropload.dates.paper import Trial
from cropload.io.photos import encode_jpeg
from cropload.report.charts import ACCENT, MUTED, SECOND, chart
from cropload.report.page import write_page

_SYMBOLS = ("LS", "WS", "AS", "FL", "L")
_WAYS = {"fixed": "fixed", "spikelet": "drawn for each spikelet", "bunch": "drawn for each bunch"}


def write_study_report(
    path: Path,
    trials: Sequence[Trial],
    anovas: Mapping[str, tuple[float, float]],
    pictures: Sequence[Pixels],
) -> None:
    sections = []
    for way, anova in anovas.items():
        own = [trial for trial in trials if trial.bare_per == way]
        charts = {"Errors on the test bunches": _box_plot, "Variance explained": _variance}
        drawn = {title: chart(partial(draw, own)) for title, draw in charts.items()}
        drawn |= {
            f"Components' weights, {trial.group}": chart(partial(_weights, trial)) for trial in own
        }
        sections.append((_WAYS[way], anova, drawn))
    write_page(
        path,
        "date_study.html",
        rows=[trial.summary() | {"way": _WAYS[trial.bare_per]} for trial in trials],
        sections=sections,
        pictures=[encode_jpeg(picture) for picture in pictures],
    )


def _box_plot(trials: Sequence[Trial], axes: Axes) -> None:
    errors = {
        f"{trial.group}\n{name}": values
        for trial in trials
        for name, values in (("kernels", trial.kernels_pct), ("mean", trial.baseline_pct))
    }
    style = {"medianprops": {"color": ACCENT}, "flierprops": {"markersize": 3}}
    axes.boxplot(list(errors.values()), tick_labels=list(errors), **style)  # type: ignore[arg-type]
    axes.set_ylabel("Scaled absolute error (%)")


def _variance(trials: Sequence[Trial], axes: Axes) -> None:
    for trial, colour in zip(trials, (ACCENT, SECOND), strict=True):
        axes.plot(
            range(1, 6), 100 * trial.variance_shares.cumsum(), "o-", color=colour, label=trial.group
        )
    axes.axhline(90, color=MUTED, linewidth=0.8, linestyle=":")
    axes.set(xticks=range(1, 6), xlabel="Components", ylabel="Cumulative variance (%)", ylim=(0, 104))
    axes.legend(loc="lower right")


def _weights(trial: Trial, axes: Axes) -> None:
    weights = trial.component_weights.T
    axes.pcolormesh(np.arange(1, 6), np.arange(5), weights, cmap="PRGn", vmin=-1.6, vmax=1.6)
    for (feature, component), weight in np.ndenumerate(weights):
        axes.text(component + 1, feature, f"{weight:z.2f}", ha="center", va="center")
    axes.set(yticks=range(5), yticklabels=_SYMBOLS, xlabel="Component", ylim=(4.5, -0.5))

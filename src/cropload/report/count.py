"""The page of a count. Its histograms are plain SVG, which spares loading Matplotlib."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cropload.core.crops import Crop
from cropload.geometry.scale import Scale
from cropload.measure.ranging import DepthCamera
from cropload.measure.summary import BIN_WIDTH, Group, Summary
from cropload.report.gallery import thumbnail
from cropload.report.page import load_templates, write_page

_DOUBTFUL_PICTURES, _PICTURES = 12, 36
_MOST_BARS = 40


class Axis(NamedTuple):
    """The bars shared by a page's histograms: the first one's number, how many, and bins in each."""

    first: int
    bars: int
    bins: int

    def fill(self, histogram: Counter[int]) -> list[int]:
        heights = [0] * self.bars
        for step, number in histogram.items():
            if 0 <= (bar := step // self.bins - self.first) < self.bars:
                heights[bar] += number
        return heights


def histogram_axis(histogram: Counter[int]) -> Axis:
    """An axis that holds all but the rarest thousandth at each end, which would stretch it."""
    steps, rare, seen, kept = sorted(histogram), histogram.total() / 1000, 0, []
    for step in steps:
        seen += histogram[step]
        if seen > rare and seen - histogram[step] < 999 * rare:
            kept.append(step)
    low, high = min(kept, default=0), max(kept, default=0)
    rounded = (digit * 10**power for power in range(40) for digit in (1, 2, 5))
    bins = next(bins for bins in rounded if (high - low) / bins < _MOST_BARS)
    first = max(low // bins - 2, 0)
    return Axis(first, high // bins + 3 - first, bins)


def prepare_count_report() -> None:
    """Compile the page's templates, which takes as long as counting a photo."""
    load_templates("count.html", "base.html", "base.css")


def write_count_report(
    path: Path,
    *,
    photos: Sequence[Mapping[str, Any]],
    pictures: Sequence[str | None],
    overall: Summary,
    groups: Sequence[Group],
    plants: Sequence[Mapping[str, Any]],
    absent: Sequence[str],
    scale: str,
    model: str,
    crop: Crop,
) -> None:
    """Write the page. `pictures` gives each photo's overlay, relative to the page."""
    drawn = [(photo, picture) for photo, picture in zip(photos, pictures, strict=True) if picture]
    shown = drawn
    if len(drawn) > _PICTURES:
        doubtful = [pair for pair in drawn if pair[0]["status"] != "ok"]
        sound = [pair for pair in drawn if pair[0]["status"] == "ok"]
        shown = _spread(doubtful, max(_DOUBTFUL_PICTURES, _PICTURES - len(sound)))
        shown += _spread(sound, _PICTURES - len(shown))
    axis = histogram_axis(overall.histogram)
    write_page(
        path,
        "count.html",
        photos=list(zip(photos, pictures, strict=True)),
        counts=[photo["count"] for photo in photos if photo["count"] is not None],
        statuses=Counter(photo["status"] for photo in photos),
        gallery=((photo, picture, thumbnail(path.parent / picture)) for photo, picture in shown),
        shown=len(shown),
        drawn=len(drawn),
        overall=overall.row(),
        unit=overall.unit,
        axis=axis,
        bar_width=axis.bins * BIN_WIDTH[overall.unit],
        heights=axis.fill(overall.histogram),
        groups=[(group, group.summary.row(), axis.fill(group.summary.histogram)) for group in groups],
        plants=plants,
        absent=absent,
        scale=scale,
        model=model,
        crop=crop,
        reviews=Counter(photo["review"] for photo in photos),
        far=[photo["far_count"] for photo in photos if "far_count" in photo],
    )


def _spread(items: list[Any], most: int) -> list[Any]:
    return items if len(items) <= most else [items[n * len(items) // most] for n in range(most)]


def scale_sentence(scale: Scale, depth: DepthCamera | None) -> str:
    """Where the sizes come from."""
    if depth:
        beyond = f"beyond {depth.max_depth_m:g} m" if depth.max_depth_m else "across an alley"
        return f"Each fruit's scale comes from its own depth. Fruit {beyond} is behind the row."
    if scale.mm_per_px:
        return f"The scale is {scale.mm_per_px:g} mm per pixel, as given."
    if scale.distance_mm:
        return f"The scale comes from the focal length and a distance of {scale.distance_mm:g} mm."
    if not scale.marker_mm:
        return "No scale was given, so sizes are in pixels and depend on the camera's distance."
    place = "is taken to rest against the marker's board"
    if scale.marker_offset_mm is not None:
        place = f"stands {scale.marker_offset_mm:g} mm in front of it"
    return f"The scale comes from a marker of {scale.marker_mm:g} mm. The fruit {place}."

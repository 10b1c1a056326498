"""Berries as round places that look like fruit and lie in groups (Nuske et al. 2011)."""

from dataclasses import dataclass, replace

from scipy.spatial import KDTree

from cropload.core.columns import Pixels
from cropload.core.types import Detections
from cropload.detect.appearance import Appearance, describe
from cropload.detect.counter import drop_repeats, read_patches
from cropload.detect.detector import ScoutedModel
from cropload.detect.patches import cover_fruit
from cropload.detect.scout import FruitMap
from cropload.detect.symmetry import FRUIT_PX, find_round_places
from cropload.runtime.pyramid import Pyramid

FEWEST_NEIGHBOURS = 5
NEIGHBOURHOOD_RADII = 8
# Once scored, circles keep this much further apart than the transform's peaks did.
ELBOW_ROOM = 1.3
# A berry's shading votes too, so on average its best circle lies inside its outline.
OUTLINE_PER_CIRCLE = 1.14


@dataclass(frozen=True)
class RadialModel(ScoutedModel):
    """A berry's score is that of `Appearance`."""

    appearance: Appearance

    def look_closer(self, photo: Pyramid, fruit_map: FruitMap) -> Detections:
        places = self.round_places(photo, fruit_map)
        return in_groups(places[places.score > self.card.thresholds.fruit])

    def round_places(self, photo: Pyramid, fruit_map: FruitMap) -> Detections:
        """Every candidate, with its score."""
        cover = cover_fruit(fruit_map, self.card.thresholds.region, FRUIT_PX)
        return read_patches(self.read_page, photo, cover)

    def read_page(self, pixels: Pixels) -> Detections:
        """The candidates in pixels that show berries at `FRUIT_PX`."""
        places = find_round_places(pixels)
        score = self.appearance.score(describe(pixels, places))
        apart = drop_repeats(Detections(places.xy, score, places.ellipse * ELBOW_ROOM))
        return replace(apart, ellipse=apart.ellipse / ELBOW_ROOM * [1, 1, *2 * [OUTLINE_PER_CIRCLE], 1])


def in_groups(berries: Detections) -> Detections:
    """The berries with at least `FEWEST_NEIGHBOURS` others nearby."""
    reach = NEIGHBOURHOOD_RADII * berries.diameter_px / 2
    around = KDTree(berries.xy).query_ball_point(berries.xy, reach, return_length=True)
    return berries[around > FEWEST_NEIGHBOURS]

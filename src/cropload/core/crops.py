"""What differs from crop to crop: the words for it, and defaults that follow from its fruit."""

from dataclasses import dataclass

from cropload.core.units import GRAPE_DENSITY_G_ML


@dataclass(frozen=True)
class Crop:
    """A crop. `fruit` and `fruits` are the singular and the plural; `plant` takes an s.

    Attributes:
        density_g_ml: of a whole ripe fruit, to turn a volume into a weight.
        in_bunches: whether it is thinned by the bunch, or fruit by fruit.
    """

    name: str
    fruit: str = "fruit"
    fruits: str = "fruit"
    plant: str = "plant"
    density_g_ml: float = 1.0
    in_bunches: bool = False

    @property
    def plants(self) -> str:
        return f"{self.plant}s"


GRAPE = Crop("grape", "berry", "berries", "vine", GRAPE_DENSITY_G_ML, in_bunches=True)
CROPS = {
    crop.name: crop
    for crop in (
        GRAPE,
        Crop("apple", "apple", "apples", "tree", 0.83),
        Crop("pomegranate", "pomegranate", "pomegranates", "tree", 0.98),
    )
}


def crop_named(name: str) -> Crop:
    """A known crop, or one with plain words and the density of water.

    >>> crop_named("Apple").plants, crop_named("mango").plants
    ('trees', 'plants')
    """
    return CROPS.get(name.lower(), Crop(name))

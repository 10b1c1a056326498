"""Reading a real photo's light, leaves and blur, so that what is set into it belongs there."""

from dataclasses import replace

import cv2
import numpy as np

from cropload.core.columns import Floats
from cropload.synth.camera import unit
from cropload.synth.light import Light

_LUMA = np.array([0.25, 0.65, 0.1], np.float32)


def _thumbnail(view: Floats) -> Floats:
    return np.asarray(cv2.resize(view, (48, 48), interpolation=cv2.INTER_AREA), np.float32)


def matched_light(view: Floats) -> Light:
    """The light of an (H, W, 3) linear photo: as bright, tinted and harsh, from its bright side."""
    small = _thumbnail(view)
    luma = small @ _LUMA + 1e-4
    dark, bright = np.quantile(luma, [0.2, 0.9])
    lit = small[luma >= bright - 1e-6].mean(0) + 1e-4
    # Highlights are partly the colour of the light and partly that of their surface.
    colour = np.sqrt(lit / (lit @ _LUMA)) * np.clip(2.2 * bright**0.8, 0.05, 1.7)
    sunny = float(np.clip(np.log(bright / dark) / 3, 0, 0.7))
    rows, columns = np.mgrid[-1:1:48j, -1:1:48j]
    x, y = (6 * float((luma * along).sum() / luma.sum()) for along in (columns, rows))
    towards = unit([x, y - 0.5, -0.8])
    sky = (1 - sunny) * colour
    light = Light(sky, towards, 0.4 * sky, 1.6 * sunny * colour, 30 * towards)
    return light if sunny > 0.2 else replace(light, sky=colour, key=np.zeros(3))


def matched_leaves(view: Floats, light: Light) -> Floats | None:
    """The colour that leaves need to look like the photo's own under `light`. None if it has none."""
    small = _thumbnail(view).reshape(-1, 3)
    green = small[small[:, 1] > 1.05 * small[:, ::2].max(1)]
    if len(green) < 0.03 * len(small):
        return None
    return np.asarray(np.minimum(np.median(green, 0) / (0.7 * light.open_air), 0.6))


def matched_blur_px(view: Floats) -> float:
    """The blur of the photo's sharpest edges, from how much a known further blur flattens them."""
    grey = np.sqrt(view @ _LUMA)
    sharp, soft = (
        float(np.quantile(np.hypot(*cv2.spatialGradient(cv2.convertScaleAbs(image, alpha=255))), 0.995))
        for image in (grey, cv2.GaussianBlur(grey, (0, 0), 2))
    )
    # An edge's slope goes as 1 / blur, and blurs add in squares. The gradient filter has its own.
    squared = 4 / max((sharp / max(soft, 1)) ** 2 - 1, 0.1) - 0.6
    return float(np.sqrt(np.clip(squared, 0.1, 16)))

"""Label images that SAM 2 draws from a dataset's boxes. The masks are model-labelled.

OUT gets `images/` (links to the photos) and `masks/`, in which box i is the number i + 1.
Needs `transformers`, and fetches facebook/sam2.1-hiera-tiny once.
Usage: python benchmarks/sam_masks.py DATA OUT
"""

import sys
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from cropload.core.columns import Floats, Ints, Pixels
from cropload.io.labels import read_dataset
from cropload.io.photos import read_photo, write_image

SAM = "facebook/sam2.1-hiera-tiny"
# In a whole photo, a fruit would be six pixels of SAM's mask. So it sees pages of enlarged fruit.
PAGE_PX, CELL_PX, BOX_PX = 512, 128, 72
CELLS = PAGE_PX // CELL_PX
MEAN, SPREAD = np.array([[123.7, 116.3, 103.5], [58.4, 57.1, 57.4]], np.float32)


@cache
def sam() -> Any:
    from transformers import Sam2Config, Sam2Model

    config: Any = Sam2Config.from_pretrained(SAM)
    config.prompt_encoder_config.image_size = PAGE_PX
    config.vision_config.backbone_feature_sizes = [2 * [PAGE_PX // stride] for stride in (4, 8, 16)]
    return Sam2Model.from_pretrained(SAM, config=config)


@torch.no_grad()
def page_logits(page: Pixels, boxes: Floats) -> Floats:
    """(N, PAGE_PX / 4, PAGE_PX / 4) the logits of each box's mask."""
    pixels = torch.from_numpy((page - MEAN) / SPREAD).permute(2, 0, 1)[None]
    with torch.autocast("cpu", torch.bfloat16, bool(torch.cpu.get_capabilities().get("avx512_bf16"))):
        answer = sam()(pixels, input_boxes=torch.tensor(boxes)[None].float(), multimask_output=False)
    logits: Floats = answer.pred_masks[0, :, 0].float().numpy()
    return logits


def draw_masks(pixels: Pixels, boxes: Floats) -> Ints:
    """A label image. A mask stays inside its box, and a pixel goes to the mask that is surest of it."""
    numbers, surest = np.zeros(pixels.shape[:2], np.uint16), np.zeros(pixels.shape[:2], np.float32)
    cells = np.array([(x, y) for y in range(CELLS) for x in range(CELLS)]) * CELL_PX
    for first in range(0, len(boxes), len(cells)):
        some = boxes[first : first + len(cells)]
        zooms = BOX_PX / (some[:, 2:] - some[:, :2]).max(1, keepdims=True).clip(1)
        shifts = CELL_PX / 2 - zooms * (some[:, :2] + some[:, 2:]) / 2
        page = np.zeros((PAGE_PX, PAGE_PX, 3), np.uint8)
        for (x, y), [zoom], shift in zip(cells, zooms, shifts, strict=False):
            cell = cv2.warpAffine(
                pixels, _matrix(zoom, shift), (CELL_PX, CELL_PX), flags=cv2.INTER_CUBIC
            )
            page[y : y + CELL_PX, x : x + CELL_PX] = cell
        shifts += cells[: len(some)]
        for row, logits in enumerate(page_logits(page, some * zooms + np.tile(shifts, 2))):
            left, top, right, bottom = some[row].round().astype(int).clip(0)
            inside = np.s_[top:bottom, left:right]
            if numbers[inside].size:
                back = _matrix(4 / zooms[row, 0], -shifts[row] / zooms[row] - (left, top))
                sure = cv2.warpAffine(logits, back, numbers[inside].shape[::-1])
                numbers[inside][sure > surest[inside]] = first + row + 1
                surest[inside] = np.maximum(surest[inside], sure)
    return numbers


def _matrix(zoom: float, shift: Floats) -> Floats:
    """OpenCV's form of `zoom * p + shift`: it counts from the first pixel's centre."""
    return np.column_stack([zoom * np.eye(2), shift + (zoom - 1) / 2])


def write_masks(data: Path, out: Path) -> Path:
    """Make `out` a dataset with masks. Masks that are there already are kept."""
    (out / "images").mkdir(parents=True, exist_ok=True)
    for photo in read_dataset(data):
        link, mask = out / "images" / photo.path.name, out / "masks" / f"{photo.path.stem}.png"
        if not mask.exists():
            link.unlink(missing_ok=True)
            link.symlink_to(photo.path)
            write_image(mask, draw_masks(read_photo(photo.path).pixels, photo.labels.fruit.box))
    return out


if __name__ == "__main__":
    write_masks(Path(sys.argv[1]), Path(sys.argv[2]))

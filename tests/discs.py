"""Drawn photos of red discs, and a plug-in detector that finds them exactly."""

import cv2
import numpy as np

from cropload import Detections
from cropload.io.photos import write_image


def disc_photo(count, diameter=20):
    """Up to 24 discs, in rows of six."""
    pixels = np.full((200, 300, 3), (70, 140, 60), np.uint8)
    for number in range(count):
        cv2.circle(
            pixels, (40 + 40 * (number % 6), 40 + 40 * (number // 6)), diameter // 2, (220, 30, 60), -1
        )
    return pixels


def save_discs(folder, counts):
    for name, count in counts.items():
        write_image(folder / name, disc_photo(count))
    return folder


def find_discs(frame):
    """Each row of discs is a bunch."""
    red = frame.pixels[..., 0] > 1.2 * frame.pixels[..., 1]
    _, _, stats, middles = cv2.connectedComponentsWithStats(red.astype(np.uint8))
    xy, diameter = middles[1:] + 0.5, np.sqrt(stats[1:, 4] * 4 / np.pi)
    ellipse = np.column_stack([xy, diameter, diameter, 0 * diameter])
    return Detections(xy, ellipse=ellipse, visible_share=np.ones(len(xy)), bunch=(xy[:, 1] - 20) // 40)

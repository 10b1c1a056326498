import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cropload import Detections
from cropload.detect.outlines import snap_outlines


@given(st.floats(0, 3), st.floats(1, 1.8), st.floats(0.88, 1.15), st.floats(-1.5, 1.5))
def test_a_well_seen_outline_moves_onto_the_edge_and_a_hidden_one_stays(angle, aspect, excess, shift):
    large = np.full((640, 640, 3), 40, np.uint8)
    cv2.ellipse(large, ((319.5, 319.5), (208 * aspect, 208), np.degrees(angle)), (120, 170, 60), -1)
    pixels = cv2.resize(large, (80, 80), interpolation=cv2.INTER_AREA)
    guess = [40 + shift, 40, 26 * aspect * excess, 26 * excess, angle]
    seen, hidden = snap_outlines(
        pixels, Detections([[40, 40]] * 2, None, [guess] * 2, [0.9, 0.3])
    ).ellipse
    np.testing.assert_allclose(seen[:2], 40, atol=0.5)
    np.testing.assert_allclose(seen[2:4], [26 * aspect, 26], rtol=0.035)
    np.testing.assert_allclose(hidden, guess, atol=1e-4)

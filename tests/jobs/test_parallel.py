import os
import threading

import pytest

from cropload import InputError
from cropload.jobs.parallel import PixelBudget, map_in_order


def test_results_keep_their_order_when_the_first_finishes_last():
    second_done = threading.Event()

    def work(number):
        second_done.wait(10) if number == 0 else second_done.set()
        return number

    assert list(map_in_order(work, range(20), 2)) == list(range(20))


def test_large_photos_are_held_one_at_a_time():
    budget, held, most = PixelBudget(100), [], []

    def work(pixels):
        with budget.holding(pixels):
            held.append(pixels)
            threading.Event().wait(0.002)
            most.append(sum(held))
            held.remove(pixels)

    list(map_in_order(work, [60, 150, 60, 30, 60, 150], 4))
    assert max(most) == 150
    assert all(total == 150 or total <= 100 for total in most)


def test_processes_keep_the_order_and_name_a_lost_one():
    assert list(map_in_order(abs, range(-9, 0), 2, processes=True)) == list(range(9, 0, -1))
    with pytest.raises(InputError, match="ended early"):
        list(map_in_order(os._exit, [1], 2, processes=True))

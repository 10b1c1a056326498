import subprocess
import sys

# The binding imports NumPy when it gets its first array. A slow import lets the other thread arrive.
RACE = """
import builtins, threading, time
import numpy as np
from cropload.runtime.card import model_folder
from cropload.runtime.network import Network

network, quick = Network(model_folder("grape") / "scout.onnx"), builtins.__import__
builtins.__import__ = lambda *given, **more: time.sleep(0.1) or quick(*given, **more)
maps, pixels = [], np.zeros((64, 64, 3), np.uint8)
threads = [threading.Thread(target=lambda: maps.append(network(pixels))) for _ in range(2)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(len(maps))
"""


def test_two_threads_may_make_their_first_call_together():
    run = subprocess.run([sys.executable, "-c", RACE], capture_output=True, text=True, timeout=60)
    assert run.stdout == "2\n"

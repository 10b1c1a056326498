"""One step of the suite in a process of its own: making an input, a floor, or a call of the API.

Usage: python benchmarks/suite_steps.py STEP SIZE INPUTS OUT
A step here imports and loads what it needs, and returns its work. The seconds of that are printed.
"""

import os
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path

from suite_features import ROW_MM_PER_PX, THIN_MM_PER_PX

import cropload

Work = Callable[[], object]


def _on_all_cores(work: Callable[[Path], object], paths: Iterable[Path]) -> None:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda path: work(path) is None, paths))


def import_typer(size: int, inputs: Path, out: Path) -> Work:
    return partial(import_module, "typer")


def compile_model(size: int, inputs: Path, out: Path) -> Work:
    def work() -> None:
        import_module("cv2")
        core = import_module("openvino").Core()
        for path in Path(cropload.__file__).parent.glob("models/grape/*.onnx"):
            core.compile_model(path, "CPU")

    return work


def decode_photos(size: int, inputs: Path, out: Path) -> Work:
    return partial(
        _on_all_cores, cropload.read_photo, [p for p in inputs.iterdir() if p.suffix != ".txt"]
    )


def encode_photos(size: int, inputs: Path, out: Path) -> Work:
    """Writing as many JPEG files as are rendered, of the same size."""
    from cropload.io.photos import write_image

    options = cropload.VineOptions()
    pixels = cropload.read_photo(min(inputs.iterdir())).pixels[: options.height, : options.width]
    return partial(
        _on_all_cores, partial(write_image, pixels=pixels), [out / f"{n}.jpg" for n in range(size)]
    )


def decode_clips(size: int, inputs: Path, out: Path) -> Work:
    import av

    def work() -> None:
        for path in inputs.rglob("*.mp4"):
            with av.open(path) as clip:
                clip.streams.video[0].codec_context.thread_type = "AUTO"
                sum(1 for _ in clip.decode(video=0))

    return work


def read_tables(size: int, inputs: Path, out: Path) -> Work:
    """Reading the tables with pandas, and writing them again."""
    import pandas as pd

    out.mkdir()
    return lambda: [pd.read_csv(path).to_csv(out / path.name) for path in inputs.iterdir()]


def count(size: int, inputs: Path, out: Path) -> Work:
    return partial(cropload.count_photos, inputs, out, model=cropload.load_model())


def row(size: int, inputs: Path, out: Path) -> Work:
    settings = cropload.RowSettings(mm_per_px=ROW_MM_PER_PX)
    return partial(cropload.measure_row, inputs / "row.mp4", out, settings, model=cropload.load_model())


def survey(size: int, inputs: Path, out: Path) -> Work:
    return partial(cropload.survey_block, inputs, out, model=cropload.load_model())


def forecast(size: int, inputs: Path, out: Path) -> Work:
    tables = inputs / "plants.csv", inputs / "samples.csv"
    return partial(cropload.forecast_yield, *tables, out=out, at_harvest=True)


def synth(size: int, inputs: Path, out: Path) -> Work:
    return partial(cropload.synth_vines, out, size)


def thin(size: int, inputs: Path, out: Path) -> Work:
    return partial(
        cropload.thin_photos, inputs, out, whorl="top", period="early", mm_per_px=THIN_MM_PER_PX
    )


def evaluate(size: int, inputs: Path, out: Path) -> Work:
    return partial(cropload.evaluate_model, inputs, out, model=cropload.load_model())


def main(step: str, size: int, inputs: Path, out: Path) -> None:
    if step in globals():
        work = globals()[step](size, inputs, out)
    else:
        inputs.mkdir()
        work = partial(getattr(import_module("suite_inputs"), step), size, inputs, out)
    started = time.perf_counter()
    work()
    print(time.perf_counter() - started)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[4]))

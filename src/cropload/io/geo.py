"""Points and lines with attributes: GeoJSON, shapefiles and tables."""

import json
import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapefile
import shapely
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from cropload.core.columns import Floats
from cropload.core.errors import InputError
from cropload.io.table_files import MAX_FILE_MB
from cropload.io.tables import Table, read_table

_WGS84 = "EPSG:4326"
_LOCAL = 'LOCAL_CS["Metres from the start of the first row",UNIT["Meter",1.0]]'
_XY = {
    "x": ["longitude", "lon", "long", "lng", "longitude_deg", "x_m", "easting"],
    "y": ["latitude", "lat", "latitude_deg", "y_m", "northing"],
}
_Shape = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Features:
    """A file's points and lines.

    Attributes:
        table: the attributes, a row per feature.
        paths: each feature's (K, 2) coordinates; K is 1 for a point.
        on_globe: whether those are longitude and latitude, rather than metres on a local grid.
    """

    table: Table
    paths: list[Floats]
    on_globe: bool


def read_features(path: Path, aliases: dict[str, list[str]], crs: str = "") -> Features:
    """Read a GeoJSON file, a shapefile or a table of points. `crs` is used if the file names none."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > MAX_FILE_MB * 2**20:
        raise InputError(f"{path.name} is over {MAX_FILE_MB} MB.")
    if path.suffix.lower() in (".geojson", ".json", ".shp"):
        table, paths, own_crs = _read_shapes(path, aliases)
    else:
        table = read_table(path, ["x", "y"], _XY | aliases)
        paths = list(np.column_stack([table.numbers("x"), table.numbers("y")])[:, None])
        own_crs = _WGS84 if table.headings["y"].startswith("lat") else ""
    if not paths:
        raise InputError(f"{path.name} holds no points or lines.")
    for index, each in enumerate(paths):
        if not np.isfinite(each).all():
            table.fail(index, "a coordinate is missing.")

    xy, crs = np.vstack(paths), own_crs or crs
    # No block is under half a metre across, so such numbers are degrees.
    if not crs and np.ptp(xy, axis=0).max() < 0.5:
        crs = _WGS84
    try:
        if not crs or CRS(crs).is_engineering:
            return Features(table, paths, False)
        xy = np.column_stack(Transformer.from_crs(crs, _WGS84, always_xy=True).transform(*xy.T.tolist()))
    except ProjError:
        raise InputError(f"{path.name}: the coordinate system {crs[:60]!r} is not known.") from None
    if not (np.abs(xy) <= (180, 90)).all():
        raise InputError(
            f"{path.name}: the coordinates are not on the globe. Check their order and the crs."
        )
    return Features(table, np.split(xy, np.cumsum([len(each) for each in paths])[:-1]), True)


def _read_shapes(path: Path, aliases: dict[str, list[str]]) -> tuple[Table, list[Floats], str]:
    try:
        collection, crs = _read_shapefile(path) if path.suffix.lower() == ".shp" else _read_geojson(path)
        features = [feature for feature in collection if feature["geometry"]]
        with np.errstate(invalid="ignore"):  # coordinates that are not numbers are named later
            shapes = [shapely.geometry.shape(feature["geometry"]) for feature in features]
        attributes = [dict(feature.get("properties") or {}) for feature in features]
    except (
        *(ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error),
        *(shapefile.ShapefileException, shapely.errors.ShapelyError),
    ) as error:
        raise InputError(f"{path.name} is not readable GeoJSON or a whole shapefile: {error}.") from None
    shapes = [shapely.line_merge(s) if s.geom_type == "MultiLineString" else s for s in shapes]
    kept = [
        n for n, shape in enumerate(shapes) if "Polygon" not in shape.geom_type and not shape.is_empty
    ]
    if any(shapely.get_num_geometries(shapes[n]) > 1 for n in kept):
        raise InputError(f"{path.name} has a feature in separate pieces. Give each piece its own name.")
    frame = pd.DataFrame(
        [{"feature_number": n + 1} | attributes[n] for n in kept], columns=None if kept else ["x"]
    )
    table = read_table(frame, [], aliases, path.name)
    numbered = replace(table, lines=[n + 1 for n in kept], line_word="feature")
    return numbered, [shapely.get_coordinates(shapes[n]) for n in kept], crs


def _read_geojson(path: Path) -> tuple[list[_Shape], str]:
    content = json.loads(path.read_bytes())
    crs = (content.get("crs") or {}).get("properties", {}).get("name", "")
    return content.get("features", [content]), str(crs)


def _read_shapefile(path: Path) -> tuple[list[_Shape], str]:
    def beside(suffix: str) -> str:
        part = path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)
        return part.read_text("ascii", "ignore").strip() if part.is_file() else ""

    with shapefile.Reader(path.absolute(), encodingErrors="replace") as reader:
        records = [each for each in reader.iterShapeRecords() if each.shape.points]
        return [each.__geo_interface__ for each in records], beside(".prj")


def write_features(
    stem: Path, paths: Sequence[Floats], attributes: pd.DataFrame, on_globe: bool
) -> None:
    """Write points or lines as `stem`.geojson, and as a shapefile with names cut to 10 letters."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    rounded = attributes.round(3)
    records = rounded.astype(object).where(rounded.notna(), None).to_dict("records")
    shapes = [
        {"type": "Point", "coordinates": xy[0]}
        if len(xy) == 1
        else {"type": "LineString", "coordinates": xy}
        for xy in (path.round(8).tolist() for path in paths)
    ]
    collection: _Shape = {"type": "FeatureCollection"}
    if not on_globe:
        collection["crs"] = {"type": "name", "properties": {"name": _LOCAL}}
    collection["features"] = [
        {"type": "Feature", "geometry": shape, "properties": record}
        for shape, record in zip(shapes, records, strict=True)
    ]
    stem.with_suffix(".geojson").write_text(json.dumps(collection, allow_nan=False), "ascii")

    with shapefile.Writer(stem.with_suffix(".shp")) as writer:
        for name, values in attributes.items():
            if values.dtype.kind in "iuf":
                writer.field(name[:10], "N", 16, 3 if values.dtype.kind == "f" else 0)
            else:
                writer.field(name[:10], "C", min(254, max(1, *(len(text.encode()) for text in values))))
        for shape, record in zip(shapes, records, strict=True):
            writer.shape(shape)
            writer.record(*record.values())
    stem.with_suffix(".cpg").write_text("UTF-8")
    stem.with_suffix(".prj").write_text(CRS(_WGS84).to_wkt("WKT1_ESRI") if on_globe else _LOCAL)

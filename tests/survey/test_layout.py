import json

import numpy as np
import pandas as pd
import pytest
import shapefile
from hypothesis import given
from hypothesis import strategies as st
from pyproj import CRS, Geod, Transformer

from cropload import InputError, init_survey, read_layout
from cropload.forecast.thinning import excess_kg
from cropload.geometry.layout import RowLine, nearest_line

EARTH = Geod(ellps="WGS84")
# Two rows, 30 m long and 3 m apart, that run north.
STARTS = [(8.0, 45.0), EARTH.fwd(8.0, 45.0, 90, 3)[:2]]
LINES = [[start, EARTH.fwd(*start, 0, 30)[:2]] for start in STARTS]


def layout_of(folder, **keys):
    lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items()]
    (folder / "survey.toml").write_text("\n".join(["[layout]", *lines]))
    return read_layout(folder)


def write_geojson(folder):
    features = [
        {
            "type": "Feature",
            "properties": {"Row": n},
            "geometry": {"type": "LineString", "coordinates": line},
        }
        for n, line in enumerate(LINES, 1)
    ]
    (folder / "rows.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return {"rows_file": "rows.geojson"}


def write_utm_shapefile(folder):
    to_utm = Transformer.from_crs(4326, 32632, always_xy=True)
    with shapefile.Writer(folder / "rows") as writer:
        writer.field("ROW_ID", "N")
        for number, line in enumerate(LINES, 1):
            writer.line([[to_utm.transform(*point) for point in line]])
            writer.record(number)
    (folder / "rows.prj").write_text(CRS(32632).to_wkt("WKT1_ESRI"))
    return {"rows_file": "rows.shp"}


def write_row_ends(folder):
    lines = [
        f"{number};{end};{lat:.9f};{lon:.9f}".replace(".", ",")
        for number, line in enumerate(LINES, 1)
        for end, (lon, lat) in zip(["End", "Start"], line[::-1], strict=True)
    ]
    (folder / "ends.csv").write_text("\n".join(["Row;ID;Lat;Lon", *lines]))
    return {"rows_file": "ends.csv"}


def use_spacings(_):
    return {
        "rows": 2,
        "plants_per_row": 20,
        "row_spacing_m": 3,
        "latitude": 45,
        "longitude": 8,
        "bearing_deg": 0,
    }


@pytest.mark.parametrize("describe", [use_spacings, write_geojson, write_utm_shapefile, write_row_ends])
def test_every_source_gives_the_same_block(tmp_path, describe):
    layout = layout_of(tmp_path, plant_spacing_m=1.5, **describe(tmp_path))
    assert [row.name for row in layout.rows] == ["1", "2"] and layout.plants == 40
    assert layout.area_ha == pytest.approx(0.018, rel=1e-3)
    row = layout.rows[1]
    last_trunk = layout.origin.to_degrees(row.line.points(row.trunks_m[-1:]))[0]
    assert last_trunk == pytest.approx(EARTH.fwd(*STARTS[1], 0, 29.25)[:2], abs=1e-7)


def test_surveyed_plants_keep_their_names_and_gaps(tmp_path):
    (tmp_path / "v.csv").write_text(
        "row,vine,x,y\nA,4,0,6\nA,1,0,0\nA,2,0,2\nA,5,0,8\nB,1,3,8\nB,2,3,6\n"
    )
    first, second = layout_of(tmp_path, plants_file="v.csv").rows
    assert first.plants == ["1", "2", "4", "5"]
    assert first.reach_m.ravel() == pytest.approx([0, 2, 2, 4, 6, 8, 8, 10], abs=1e-4)
    assert second.line.path[:, 1] == pytest.approx([9, 5])


@given(st.floats(-5, 25))
def test_distances_along_a_bent_row_come_back(along_m):
    line = RowLine(np.array([[0.0, 0], [10, 0], [18, 6]]))
    assert line.along_m(line.points(np.array([along_m]))) == pytest.approx([along_m], abs=1e-6)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("r.geojson", '{"features": [{"geometry": 3}]}', "not readable"),
        ("r.geojson", '{"features": []}', "no points or lines"),
        ("r.shp", "cut short", "not readable"),
        ("r.csv", "row,lon,lat\n1,8,45\n", "two or more points"),
        ("r.csv", "row,lon,lat\n1,8,45\n1,8,45.001\n2,8,45\n2,0,0\n", "line 5.*km from the rest"),
        ("r.csv", "row,lon,lat\n1,8,145\n1,8,145.001\n", "not on the globe"),
        ("r.csv", "row,x,y\n1,0,0\n1,,9\n", "line 3: a coordinate is missing"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, file, content, message):
    (tmp_path / file).write_text(content)
    with pytest.raises(InputError, match=message):
        layout_of(tmp_path, rows_file=file, plant_spacing_m=1)


def test_init_loads_refuses_unknown_keys_and_replaces_nothing(tmp_path):
    path = init_survey(tmp_path)
    assert read_layout(tmp_path).plants == 180
    path.write_text(path.read_text().replace("# post_spacing_m", "post_spaceing_m"))
    with pytest.raises(InputError, match=r"unknown key layout.post_spaceing_m \(post_spacing_m\?\)"):
        read_layout(tmp_path)
    with pytest.raises(InputError, match="exists already"):
        init_survey(tmp_path)


def test_riseholme(tmp_path, real_data):
    posts, lines, vines = (
        str(real_data / f"tables/riseholme/riseholme_{name}.geojson")
        for name in ("pole_locations", "pole_locations_with_linestrings", "vine_locations")
    )
    for rows_file in (posts, lines, ""):
        layout = layout_of(tmp_path, rows_file=rows_file, plants_file=vines)
        assert [len(row.plants) for row in layout.rows] == [12] * 10
        assert layout.rows[0].plants[0] == "01" and layout.row_spacing_m == pytest.approx(2.5, abs=0.1)


def test_the_cornell_robot_passes_each_row_in_turn(tmp_path, real_data):
    folder = real_data / "tables/cornell"
    files = {"rows_file": "Row_SE_GPS_OBlock.csv", "plants_file": "Grapevines_Geo_Reference.csv"}
    layout = layout_of(tmp_path, **{key: str(folder / name) for key, name in files.items()})
    assert (len(layout.rows), layout.plants) == (7, 467)
    log = pd.read_csv(folder / "Image_GPS.csv")[["Longitude", "Latitude"]].to_numpy()
    row, distance_m = nearest_line([row.line for row in layout.rows], layout.origin.to_metres(log))
    assert np.median(distance_m) < layout.row_spacing_m / 2
    assert np.count_nonzero(np.diff(row)) < 20


@given(
    st.lists(st.tuples(st.floats(0, 500), st.integers(0, 20)), min_size=1, max_size=20),
    st.floats(1, 3000),
)
def test_thinning_meets_the_target_from_the_heaviest_zones(zones, target_kg):
    kg, plants = np.array(zones).T
    excess = excess_kg(kg, plants, target_kg)
    assert (kg - excess).sum() == pytest.approx(min(target_kg, kg.sum()))
    left = (kg - excess) / np.maximum(plants, 1)
    assert np.allclose(left[excess > 0], left.max())

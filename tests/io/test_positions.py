import numpy as np
import pytest
from PIL import ExifTags, Image

from cropload import InputError, read_positions

START_S = 1_740_753_005  # 2025-02-28 14:30:05 UTC
TEN_METRES = 0.0000900  # of latitude, at 45 degrees


def written(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return tmp_path / name


@pytest.mark.parametrize(
    "text",
    [
        "time,latitude,longitude\n2025-02-28T14:30:05Z,45,7\n2025-02-28T14:30:15Z,45.00009,7\n",
        "Walk\nDate;Time;Lat;Lon\n2025/02/28;15:30:15+01:00;45,00009;7\n\n2025/02/28;14:30:05;45;7\n",
        "time,lat,lon\n28.02.2025 14:30:05,45,7\n28 Feb 2025 2:30:15 pm UTC,45.00009,7\n",
        "time,lat,lon\n45716.604224537,45,7\n45716.604340278,45.00009,7\n",
        f"timestamp,lat,lng\n{START_S - 9}000,0,0\n{START_S}000,45,7\n{START_S + 10}000,45.00009,7\n",
    ],
)
def test_tables_of_fixes(tmp_path, text):
    log = read_positions(written(tmp_path, "log.csv", text))
    assert log.time_s.tolist() == [START_S, START_S + 10] and log.dated and not log.on_row
    assert log.position_m == pytest.approx(np.array([[0, 0], [10, 0]]), abs=0.01)


def test_gpx_along_a_row_with_a_clock_offset(tmp_path):
    points = "".join(
        f'<trkpt lat="{45 + i * TEN_METRES}" lon="7"><time>2025-02-28T14:30:{5 + i:02}Z</time></trkpt>'
        for i in (0, 1)
    )
    gpx = f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>{points}</trkseg></trk></gpx>'
    log = read_positions(written(tmp_path, "a.GPX", gpx), 2, ((7, 45 + 3 * TEN_METRES), (7, 45)))
    assert log.time_s[0] == START_S - 2 and log.on_row
    assert log.position_m[:, 0] == pytest.approx([30, 20], abs=0.02)


def test_poses(tmp_path):
    log = read_positions(written(tmp_path, "poses.csv", "time_s,x_m,y_m\n0,1,2\n0.5,1,3\n0.5,1,5\n"))
    assert log.position_m.tolist() == [[1, 2], [1, 4]]
    assert (log.dated, log.accuracy_m) == (False, 0.02)


def test_exif(tmp_path):
    for number in range(3):
        exif = Image.Exif()
        if number != 1:
            exif[ExifTags.IFD.GPSInfo] = {1: "S", 2: (45, 0, 0.162 * number), 3: "W", 4: (7, 0, 0)}
        Image.new("RGB", (8, 8)).save(tmp_path / f"{number}.jpg", exif=exif)
    log = read_positions(tmp_path, fps=2)
    assert log.time_s.tolist() == [0, 1]
    assert log.position_m[1] == pytest.approx([-10, 0], abs=0.01)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "time,speed\n0,1\n1,1\n", "needs latitude and longitude"),
        ("a.csv", "time,lat,lon\n01/02/2025 10:00:00,45,7\n", "line 2: time"),
        ("a.csv", "time,lat,lon\n0,4500,700\n1,4501,700\n", "in degrees"),
        ("a.csv", "time,along_m\n0,1\n", "fewer than two"),
        ("a.gpx", "<gpx><trk>", "not a GPX track"),
    ],
)
def test_bad_logs_are_named(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_positions(written(tmp_path, name, text))


def test_a_robots_real_log(real_data):
    log = read_positions(real_data / "tables" / "cornell" / "Image_GPS.csv")
    assert log.dated and np.ptp(log.position_m[:, 0]) == pytest.approx(165, abs=10)


def test_a_named_time_zone_is_not_taken_for_utc(tmp_path):
    def start_s(zone):
        lines = [f"2025-08-14 09:30:0{n} {zone},{n}" for n in range(3)]
        (tmp_path / "log.csv").write_text("\n".join(["time,along_m", *lines]))
        return read_positions(tmp_path / "log.csv").time_s[0]

    assert start_s("UTC") - start_s("+0200") == 7200
    with pytest.raises(InputError, match="unclear"):
        start_s("CST")

import pytest

from cropload import InputError
from cropload.io.photo_tags import tags_from_names, tags_from_table


@pytest.mark.parametrize(
    "name, expected",
    [
        ("Top Field_3_12.JPG", ("Top Field", "3", "12")),
        ("B-1_3_12 (2).heic", ("B-1", "3", "12")),
        ("North_Hill_3_12.jpg", None),
        ("North_3.jpg", None),
    ],
)
def test_a_name_fits_a_pattern_whole_or_not_at_all(name, expected):
    tags = tags_from_names(["/in/a_1_1.jpg", f"/in/{name}"], "{block}_{row}_{plant}.jpg").of_photo
    assert (tuple(tags[f"/in/{name}"].values()) if expected else tags.get(f"/in/{name}")) == expected


@pytest.mark.parametrize("pattern", ["plain", "{row}{plant}", "{vine}_{plant}"])
def test_an_unclear_pattern_is_refused(pattern):
    with pytest.raises(InputError, match="For example"):
        tags_from_names(["/in/1_2.jpg"], pattern)


def table(tmp_path, text):
    (tmp_path / "photos.csv").write_text(text, "utf-8")
    return tags_from_table(
        ["/in/a/IMG_1.JPG", "/in/b/IMG_1.JPG", "/in/b/e\u0301.jpg"], tmp_path / "photos.csv"
    )


def test_a_table_names_photos_as_people_do(tmp_path):
    tags = table(tmp_path, "File name;Vine\na\\img_1;1\nb/IMG_1.heic;2\né.jpg;3\ngone.jpg;4\n")
    assert [values["plant"] for values in tags.of_photo.values()] == ["1", "2", "3"]
    assert tags.absent == {"gone.jpg": {"plant": "4"}}


@pytest.mark.parametrize(
    "rows, message", [("IMG_1,1", "could be"), ("é,1\né,2", "listed before"), ("x,1", "none of")]
)
def test_an_ambiguous_table_is_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        table(tmp_path, f"image,plant\n{rows}\n")

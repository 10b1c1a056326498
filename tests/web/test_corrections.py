import json
from dataclasses import replace

import numpy as np
import pytest
from discs import disc_photo, find_discs, save_discs
from hypothesis import given
from hypothesis import strategies as st

from cropload import Detections, Frame, InputError, count_photos
from cropload.jobs.app.folder import AppFolder
from cropload.jobs.corrections import ConflictError, Correction, Marks, Origin, photo_key


def circles(xy, origin=Origin.MODEL):
    xy = np.reshape(xy, (-1, 2))
    ellipse = np.column_stack([xy, np.tile([20, 20, 0], (len(xy), 1))])
    return Marks(xy, ellipse=ellipse, origin=np.full(len(xy), origin))


def places(fruit):
    return sorted(map(tuple, fruit.xy.round().tolist()))


GRID = [(x, y) for x in range(20, 200, 20) for y in (20, 40)]


@given(
    st.lists(st.sampled_from(["keep", "remove", "add"]), min_size=18, max_size=18), st.integers(0, 99)
)
def test_edits_carry_over_to_a_model_that_finds_everything_slightly_elsewhere(fates, seed):
    where = {fate: [p for p, f in zip(GRID, fates, strict=True) if f == fate] for fate in set(fates)}
    kept, removed, added = (where.get(fate, []) for fate in ("keep", "remove", "add"))
    shown = Marks.concatenate([circles(kept), circles(added, Origin.ADDED)])
    correction = Correction("old", shown, circles(removed))
    found = circles(GRID + np.random.default_rng(seed).uniform(-3, 3, (18, 2))).detections()

    fruit = correction.apply(found, "new")

    assert sorted(map(tuple, (20 * np.round(fruit.xy / 20)).tolist())) == sorted(kept + added)
    assert np.isnan(fruit.diameter_px).sum() == len(added)


def test_a_fruit_added_behind_another_does_not_replace_it():
    shown = Marks.concatenate([circles([(50, 50)]), circles([(57, 50)], Origin.ADDED)])
    found = Detections(xy=[[51, 50]], bunch=[4])
    fruit = Correction("old", shown).apply(found, "new")
    assert places(fruit) == [(51, 50), (57, 50)]
    assert fruit.bunch.tolist() == [4, 4]


def test_a_cleared_area_stays_clear_but_for_what_was_added_there():
    cleared = np.array([[0, 0, 100, 100]])
    correction = Correction("old", circles([(30, 30)], Origin.SIZED), cleared=cleared)
    fruit = correction.apply(circles([(70, 70), (150, 70)]).detections(), "new")
    assert places(fruit) == [(30, 30), (150, 70)]
    assert fruit.diameter_px.tolist() == [20, 20]


def test_a_checked_photo_stays_as_it_was_seen():
    correction = Correction("old", circles(GRID[:3]), checked=True)
    assert places(correction.apply(circles(GRID[5:]).detections(), "new")) == GRID[:3]


def test_corrections_follow_the_content_of_a_photo_into_the_tables(tmp_path):
    app = AppFolder.open(tmp_path)
    folder = save_discs(tmp_path / "photos/a", {"one.png": 5})
    found = Marks.of(find_discs(Frame(disc_photo(5))))
    app.corrections.save(photo_key(folder / "one.png"), Correction("old", found[1:], found[:1]))
    (folder / "one.png").rename(folder / "renamed.png")
    save_discs(folder, {"one.png": 6})

    counts = count_photos(folder, model=find_discs).counts

    assert counts["image"].tolist() == ["one.png", "renamed.png"]
    assert counts["count"].tolist() == [6, 4]
    assert counts["model_count"].tolist() == [6, 5]


def test_only_the_editor_who_saved_last_may_save_over_a_newer_revision(tmp_path):
    store, first = AppFolder.open(tmp_path).corrections, Correction(checked=True, editor="first")
    store.save("key", first)
    assert store.save("key", first).revision == 2  # as when an answer was lost
    with pytest.raises(ConflictError):
        store.save("key", replace(first, editor="second", checked=False, revision=1))
    assert store.read("key").checked


@given(st.lists(st.tuples(st.integers(0, 9000), st.integers(0, 9000)), max_size=5), st.booleans())
def test_json_gives_back_what_went_in(xy, sized):
    fruit = circles(xy, Origin.SIZED) if sized else Marks(np.reshape(xy, (-1, 2)))
    content = Correction("model", fruit, fruit, checked=True).to_json()
    assert Correction.from_json(json.loads(json.dumps(content, allow_nan=False))).to_json() == content


@pytest.mark.parametrize(
    "fault",
    [
        {"version": 2},
        {"fruit": [[1, 2]]},
        {"fruit": [[None] * 11]},
        {"cleared": [[0, 0, 1e99, 1]]},
        {"removed": 3},
    ],
)
def test_a_damaged_file_fails_its_photo_and_is_never_replaced(tmp_path, fault):
    store = AppFolder.open(tmp_path).corrections
    key = photo_key(save_discs(tmp_path / "photos", {"a.png": 2}) / "a.png")
    store.save(key, Correction())
    store.path(key).write_text(json.dumps(Correction().to_json() | fault))
    assert count_photos(tmp_path, model=find_discs).photos[0]["status"] == "failed"
    with pytest.raises(InputError, match="damaged"):
        store.save(key, Correction())

import shutil
from dataclasses import replace

import pytest
from discs import disc_photo, find_discs, save_discs
from typer.testing import CliRunner

from cropload import Frame, InputError, TrainSettings, evaluate_model, read_dataset
from cropload.cli.app import app as command
from cropload.jobs import improve
from cropload.jobs.app.folder import AppFolder
from cropload.jobs.app.sets import PhotoSet
from cropload.jobs.corrections import Correction, Marks, photo_key
from cropload.runtime.card import model_folder, read_card, write_card


@pytest.fixture
def lesson(tmp_path, monkeypatch):
    """Five checked photos of six. The old model misses one disc, and the new `lesson["misses"]`."""
    app, lesson = AppFolder.open(tmp_path), {"misses": 0}
    folder = save_discs(PhotoSet.create(app, "a", "grape").folder, {f"{n}.png": n for n in range(4, 10)})
    for discs in range(4, 10):
        fruit = Marks.of(find_discs(Frame(disc_photo(discs))))
        app.corrections.save(
            photo_key(folder / f"{discs}.png"), Correction("", fruit, checked=discs < 9)
        )

    def sizes(folder):
        return {len(photo.labels.fruit) for photo in read_dataset(folder)}

    def train(data, out, settings, on_step):
        lesson["taught"] = sizes(data) | sizes(settings.val)
        shutil.copytree(model_folder(settings.start), out)
        write_card(out, card := replace(read_card(out), name=out.name))
        return card

    def evaluate(data, model):
        lesson["aside"], misses = sizes(data), lesson["misses"] if model.name == "model" else 1
        return evaluate_model(data, model=lambda frame: find_discs(frame)[misses:])

    monkeypatch.setattr(improve, "train_model", train)
    monkeypatch.setattr(improve, "evaluate_model", evaluate)
    return lesson


def test_a_better_model_takes_over_and_is_judged_on_photos_that_chose_nothing(tmp_path, lesson):
    result = CliRunner().invoke(command, ["train", str(tmp_path)])

    assert "1.000 after" in result.output
    assert sorted([*lesson["taught"], *lesson["aside"]]) == [4, 5, 6, 7, 8]
    assert PhotoSet(AppFolder.open(tmp_path), "a").settings.model == "models/grape-improved-1"
    assert read_card(tmp_path / "models/grape-improved-1").scores["f1"] == 1


def test_the_old_model_stays_if_the_new_one_is_no_better(tmp_path, lesson):
    lesson["misses"] = 1
    assert improve.improve_model(tmp_path).model is None
    assert PhotoSet(AppFolder.open(tmp_path), "a").settings.model == "grape"
    assert not (tmp_path / "models").exists()


def test_a_second_round_holds_aside_nothing_that_the_first_learnt_from(tmp_path, lesson):
    improve.improve_model(tmp_path)
    first, photo = lesson["taught"], tmp_path / "photos/a/9.png"
    store = AppFolder.open(tmp_path).corrections
    store.save(photo_key(photo), replace(store.read(photo_key(photo)), checked=True))
    assert improve.improve_model(tmp_path).model.name == "grape-improved-2"
    assert len(lesson["aside"]) == 2
    assert not lesson["aside"] & first


def test_too_few_checked_photos_are_refused(tmp_path, lesson):
    for discs in (4, 5, 6):
        (tmp_path / f"photos/a/{discs}.png").unlink()
    with pytest.raises(InputError, match="at least 3 checked photos with fruit, and there are 2"):
        improve.improve_model(tmp_path, settings=TrainSettings(start="grape-open"))

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from cropload import InputError
from cropload.io.atomic import write_bytes
from cropload.io.lock import LOCK, FolderBusyError
from cropload.io.output import RECORD, claim_folder, output_folder

RESULTS = ["table.csv", "pictures", "labels"]


def run(out, *names, command="count", inputs=()):
    with output_folder(out, command, RESULTS, inputs, editable=["labels"]) as draft:
        for name in names:
            write_bytes(draft / name, b"result")


def listing(out):
    return sorted(
        path.relative_to(out).as_posix() for path in out.rglob("*") if path.name not in (RECORD, LOCK)
    )


def test_a_rerun_removes_stale_results_and_keeps_other_files(tmp_path):
    run(tmp_path, "table.csv", "pictures/deep/a.jpg", "labels/a.json")
    (tmp_path / "pictures/mine.txt").touch()
    run(tmp_path, "table.csv")
    assert listing(tmp_path) == ["pictures", "pictures/mine.txt", "table.csv"]


def test_a_failed_run_changes_nothing(tmp_path):
    run(tmp_path, "table.csv")
    for out in (tmp_path, tmp_path / "new"):
        with pytest.raises(KeyboardInterrupt), output_folder(out, "count", RESULTS) as draft:
            (draft / "table.csv").write_text("half")
            raise KeyboardInterrupt
    assert listing(tmp_path) == ["table.csv"]
    assert (tmp_path / "table.csv").read_text() == "result"


def test_a_folder_belongs_to_one_command(tmp_path):
    claim_folder(tmp_path, "train")
    with pytest.raises(InputError, match="cropload train"):
        run(tmp_path, "table.csv")


def test_a_users_file_is_never_replaced(tmp_path):
    (tmp_path / "table.csv").write_text("mine")
    with pytest.raises(InputError, match="not written by"):
        run(tmp_path, "table.csv")


def test_nor_is_one_that_was_put_among_the_results(tmp_path):
    run(tmp_path, "labels/a.json")
    (tmp_path / "labels/b.json").write_text("mine")
    with pytest.raises(InputError, match=r"b\.json was not written by"):
        run(tmp_path, "labels/a.json", "labels/b.json")
    assert (tmp_path / "labels/b.json").read_text() == "mine"


def test_an_input_is_never_replaced(tmp_path):
    run(tmp_path, "pictures/a.jpg")
    with pytest.raises(InputError, match="is an input"):
        run(tmp_path, inputs=[None, tmp_path / "pictures/a.jpg"])


def test_edits_are_never_lost(tmp_path):
    run(tmp_path, "labels/a.json")
    (tmp_path / "labels/a.json").write_text("corrected")
    with pytest.raises(InputError, match="has been edited"):
        run(tmp_path)


def test_a_record_cannot_remove_files_outside_its_folder(tmp_path):
    (tmp_path / RECORD).write_text('{"version": 1, "command": "count", "files": {"../photo.jpg": null}}')
    with pytest.raises(InputError, match="leaves the folder"):
        run(tmp_path)


def test_a_second_run_is_refused_and_the_first_goes_on(tmp_path):
    with output_folder(tmp_path, "count", RESULTS) as draft, ThreadPoolExecutor() as other:
        (draft / "table.csv").write_text("first")
        assert isinstance(other.submit(run, tmp_path, "table.csv").exception(), FolderBusyError)
    assert (tmp_path / "table.csv").read_text() == "first"


def test_a_killed_run_lets_go_of_its_folder(tmp_path):
    hold = (
        "from pathlib import Path; from cropload.io.output import output_folder\n"
        "with output_folder(Path(), 'count', []) as draft: (draft / 'half').touch(); input('held\\n')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold], cwd=tmp_path, **pipes) as first:
        first.stdout.readline()
        with pytest.raises(FolderBusyError):
            run(tmp_path, "table.csv")
        first.kill()
    run(tmp_path, "table.csv")
    assert listing(tmp_path) == ["table.csv"]

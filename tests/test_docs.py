"""The commands and links of the README and the docs fit the product as it is."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from cropload.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def shell_lines(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def command_of(words):
    """The command that the words after `cropload` name, and the words left for it."""
    command = typer.main.get_command(app)
    while words and words[0] in getattr(command, "commands", {}):
        command, words = command.commands[words[0]], words[1:]
    return command, words


@pages
def test_every_command_line_parses(page):
    for program, *words in shell_lines(page):
        if program == "cropload" and "--help" not in words:
            command, rest = command_of(words)
            assert not hasattr(command, "commands"), f"no such command: {words}"
            command.make_context("cropload", rest)


def test_a_wrong_option_would_be_noticed():
    command, rest = command_of(["synth", "vines", "--no-such-option"])
    with pytest.raises(Exception, match="No such option"):
        command.make_context("cropload", rest)


@pages
def test_commands_in_running_text_have_their_options(page):
    for quoted in re.findall(r"`cropload ([a-z][^`]*)`", page.read_text("utf-8")):
        command, rest = command_of(quoted.split())
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert rest != quoted.split(), f"no such command: {quoted}"
        assert {word for word in rest if word.startswith("--")} <= known | {"--help"}, quoted


@pages
def test_links_and_scripts_exist(page):
    text = page.read_text("utf-8")
    paths = [page.parent / link for link in re.findall(r"\]\((?!http)([^)#]+)", text)]
    paths += [
        ROOT / script for script in re.findall(r"\b(?:benchmarks|recipes)/\w[\w-]*\.(?:py|sh)", text)
    ]
    assert [path for path in paths if not path.exists()] == []

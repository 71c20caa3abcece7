"""The manual's links lead somewhere, its command lines parse, and its Python examples run."""

import contextlib
import re
import runpy
import shlex
import sys
from pathlib import Path
from types import ModuleType

import click
import pytest
from markdown_it import MarkdownIt

from racecar_rl.cli.main import racecar
from racecar_rl.errors import InputError
from racecar_rl.ros.graph import launch_file

ROOT = Path(__file__).parents[1]
CONTENTS = ROOT / "docs" / "README.md"
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", *MANUAL, *sorted(ROOT.glob("benchmarks/*.md")), ROOT / "examples" / "README.md"]
COMMAND = re.compile(r"(?:^|&& |bin/)(?:racecar|\./run|ros2(?= launch racecar_rl )) ([^&\n]+)", re.MULTILINE)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def links(page):
    """The file and the anchor of each link or picture in the repository."""
    for token in tokens(page):
        if (address := token.attrs.get("href") or token.attrs.get("src")) and "://" not in address:
            file, _, anchor = address.partition("#")
            yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    """As GitHub makes them."""
    found = tokens(page)
    headings = (found[n + 1].content for n, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def command_lines(page):
    """The arguments of each, but for a synopsis such as `./run ARGUMENT...` and the script's own verbs."""
    for token in tokens(page):
        if token.type in ("fence", "code_block", "code_inline"):
            for line in COMMAND.findall(token.content.replace("\\\n", " ")):
                words = [word.strip("[]") for word in shlex.split(line, comments=True)]
                if words and words[0] not in ("shell", "test", "setup") and not words[-1].endswith("..."):
                    yield [word for word in words if word != "racecar_rl"]


def parse(words):
    command, words = racecar, list(words)
    while isinstance(command, click.Group) and words:
        command = command.get_command(click.Context(command), name := words.pop(0))
        assert command, f"There is no command called {name}."
    if isinstance(command, click.Group):
        return
    with contextlib.suppress(click.MissingParameter):  # a sentence may name a command without its arguments
        given = command.make_context(command.name, words).params
        if command.name == "launch":
            names = {argument.partition(":=")[0] for argument in given["arguments"]}
            assert names <= launch_file(given["file"]).arguments().keys()


@each_page
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file), f"{file.name}#{anchor}"


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(token.content, id=f"{name}-{token.map[0]}")
        for name in ("python", "extending")
        for token in tokens(ROOT / f"docs/{name}.md")
        if token.info == "python"
    ],
)
def test_every_python_example_runs_and_leaves_a_result(code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (script := tmp_path / "example.py").write_text(code)
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    exec(compile(code, script, "exec"), vars(module))
    assert capsys.readouterr().out or any(tmp_path.glob("runs/*/metrics"))


def test_the_contents_and_the_site_list_every_page():
    assert {page.resolve() for page in MANUAL if page != CONTENTS} <= {file for file, _ in links(CONTENTS)}
    listed = re.findall(r"- (\S+\.md)$", (ROOT / "mkdocs.yml").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(page.name for page in MANUAL)


def test_the_commands_page_is_up_to_date():
    tool = runpy.run_path(str(ROOT / "tools" / "document_options.py"))
    page = tool["COMMANDS_PAGE"].read_text(encoding="utf-8")
    assert page == tool["commands_page"](), "Run python -m tools.document_options"


@each_page
def test_every_command_line_parses(page):
    for words in command_lines(page):
        if "OPTIONS" in words:  # a usage line
            continue
        parse(words)


@pytest.mark.parametrize(
    "text",
    [
        "Run `racecar trian`.",
        "    ./run setup gazebo && ./run tracks draw oval",
        "```sh\nracecar export a \\\n    --output a.onnx    # a comment\n```",
        "    ros2 launch racecar_rl training.launch.py trak:=oval",
    ],
)
def test_a_wrong_command_line_is_noticed(tmp_path, text):
    (page := tmp_path / "page.md").write_text(text)
    (words,) = command_lines(page)
    with pytest.raises((AssertionError, InputError, click.UsageError)):
        parse(words)

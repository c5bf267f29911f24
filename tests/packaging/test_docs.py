"""The manual's Python blocks and `partita` commands run, and its links resolve."""

import re
import shlex
import shutil
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from helpers.cli_runner import run_cli
from helpers.manual_files import write_sample_files
from partita.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SHELL_LANGUAGES = {"sh", ""}
#: The languages that are not run here. Any unlisted language is an error.
SKIPPED_LANGUAGES = {"c", "json", "rust", "text", "toml"}
#: A command with one of these arguments needs a display or a cluster, so it is only parsed.
PARSE_ONLY_ARGUMENTS = {"view", "--scheduler"}


@cache
def parse_tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def list_code_blocks(page, languages):
    return [
        token for token in parse_tokens(page) if token.type == "fence" and token.info in languages
    ]


def list_commands(page):
    text = "".join(block.content for block in list_code_blocks(page, SHELL_LANGUAGES)).replace(
        "\\\n", " "
    )
    return [line for line in map(str.strip, text.splitlines()) if line.startswith("partita ")]


def expand_arguments(command):
    """Yield the arguments of `command` as a shell does, with `*` expanded."""
    for word in shlex.split(command, comments=True)[1:]:
        matches = sorted(map(str, Path().glob(word))) if "*" in word else []
        yield from matches or [word]


def list_links(page):
    spans = [span for token in parse_tokens(page) for span in token.children or []]
    return [span.attrs[name] for span in spans for name in ("href", "src") if name in span.attrs]


def iter_anchors(page):
    """Yield the anchors that GitHub generates for the headings of `page`."""
    slug_counts = Counter()
    for index, token in enumerate(parse_tokens(page)):
        if token.type == "heading_open":
            title = "".join(span.content for span in parse_tokens(page)[index + 1].children)
            slug = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            yield f"{slug}-{slug_counts[slug]}" if slug_counts[slug] else slug
            slug_counts[slug] += 1


def parametrize_pages(pages):
    return pytest.mark.parametrize(
        "page", list(pages), ids=lambda page: page.relative_to(ROOT).as_posix()
    )


@pytest.fixture(scope="module")
def sample_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("manual")
    write_sample_files(directory)
    return directory


@pytest.fixture
def _chdir_to_samples(sample_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(sample_directory, tmp_path / "work"))


@parametrize_pages(page for page in PAGES if list_code_blocks(page, {"python"}))
@pytest.mark.usefixtures("_chdir_to_samples")
def test_python_blocks_run_in_order(page):
    namespace = {"__name__": "__main__"}
    for block in list_code_blocks(page, {"python"}):
        # The leading newlines make line numbers in tracebacks match the page.
        source = "\n" * (block.map[0] + 1) + block.content
        exec(compile(source, page, "exec"), namespace)


@parametrize_pages(filter(list_commands, PAGES))
@pytest.mark.usefixtures("_chdir_to_samples")
def test_commands_run_in_order(page):
    for command in list_commands(page):
        words = list(expand_arguments(command))
        if PARSE_ONLY_ARGUMENTS & {word.partition("=")[0] for word in words}:
            main.commands[words[0]].make_context(words[0], words[1:]).close()
        else:
            print(command)  # Shown on failure.
            run_cli("", *words)


@parametrize_pages(PAGES)
def test_block_languages_are_known(page):
    languages = {token.info for token in parse_tokens(page) if token.type == "fence"}
    assert languages <= {"python"} | SHELL_LANGUAGES | SKIPPED_LANGUAGES
    assert not [token.content for token in parse_tokens(page) if token.type == "code_block"]


@parametrize_pages(PAGES)
def test_relative_links_resolve(page):
    broken_links = []
    for link in list_links(page):
        url = urlsplit(link)
        target = page.parent / unquote(url.path) if url.path else page
        if url.scheme:
            continue
        fragment = unquote(url.fragment)
        if not target.exists() or (fragment and fragment not in iter_anchors(target)):
            broken_links.append(link)
    assert not broken_links

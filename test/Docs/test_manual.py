"""The manual's commands work, its links lead somewhere, and it leaves nothing out."""

import ast
import re

import pytest
from commands import FLAG, ask, list_mistakes, split_commands
from manual import (
    ROOT,
    list_anchors,
    list_blocks,
    list_links,
    list_pages,
    list_spans,
    name_page,
    read_blocks,
)

each_page = pytest.mark.parametrize("page", list_pages(), ids=name_page)


@pytest.mark.parametrize("block", list_blocks(), ids=str)
def test_a_block_does_what_its_page_says(block, reader_of):
    reader_of(block.page).check(block)


@each_page
def test_what_is_not_run_names_real_flags_and_files(page):
    scripts = list_spans(page)
    for block in read_blocks(page):
        if block.language == "python":
            ast.parse(block.code, str(block))
        elif block.skip:
            scripts.append(block.code)
    commands = [words for script in scripts for words in split_commands(script)]
    assert not [(wrong, words) for words in commands if (wrong := list_mistakes(words))]


@each_page
def test_links_resolve(page):
    assert not [
        f"{file.name}#{anchor}".rstrip("#")
        for file, anchor in list_links(page)
        if not file.exists()
        or (anchor and file.suffix == ".md" and anchor not in list_anchors(file))
    ]


def test_the_readme_lists_every_page():
    linked = {file for file, _ in list_links(ROOT / "README.md")}
    pages = list_pages()[1:]
    assert not [name_page(page) for page in pages if not {page, page.parent} & linked]


def test_the_command_line_page_has_a_row_for_each_flag_and_no_other():
    page = (ROOT / "docs/command-line.md").read_text()
    rows = set(FLAG.findall(" ".join(re.findall(r"(?m)^\| (`-.*?) \|", page))))
    shown, accepted = (
        set(FLAG.findall(ask("amp-opt", flag) + ask("amp-run", flag)))
        for flag in ("--help", "--help-hidden")
    )
    assert {"--low-io", "--bench"} <= shown
    assert not {flag for flag in shown - rows if not flag.startswith("--help-list")}
    assert not sorted(rows - accepted)

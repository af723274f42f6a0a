"""What the docs say of the dialect and the passes is what those say today."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
WRITER = runpy.run_path(str(ROOT / "tools/dev/write_reference.py"))


@pytest.mark.parametrize("page", WRITER["PAGES"])
def test_a_page_is_fresh(page):
    stored = (ROOT / "docs/reference" / page).read_text()
    assert stored == WRITER["PAGES"][page](), f"stale: run `{WRITER['COMMAND']}`"


def test_every_pass_is_there():
    sources = [*(ROOT / "passes").glob("*.cpp"), ROOT / "lib/Codegen/Passes.cpp"]
    text = "".join(source.read_text() for source in sources)
    # The driver's own is not registered.
    names = set(re.findall(r'kArgument = "(.*?)"', text)) - {"amp-take-sizes"}
    listed = re.findall(r"## `--(.*)`", (ROOT / "docs/reference/passes.md").read_text())
    assert set(listed) == names | {"auto-mixed-precision"}


def test_the_page_on_lit_quotes_tests_that_run():
    page = (ROOT / "docs/lit-tests.md").read_text()
    quoted = re.findall(r"(?s)\]\(\.\./(\S+\.mlir)\):\s+```mlir\n(.*?)```", page)
    assert len(quoted) == page.count("```mlir") > 0
    for path, text in quoted:
        assert (ROOT / path).read_text() == text

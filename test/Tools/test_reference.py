"""docs/reference/ is what the dialect's definition and the passes say today."""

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

"""Reads the README and docs/: their blocks, commands, links and anchors."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FRAMEWORKS = ("torch", "tensorflow")
FENCE = re.compile(
    r"^(?: *<!-- *(?P<comment>(?:exit|needs|not run):(?:(?!-->).)*?) *-->\n+)?"
    r"(?P<indent> *)(?P<fence>```+)(?P<language>[^`\n]*)\n"
    r"(?P<code>.*?)^ *(?P=fence) *$",
    re.MULTILINE | re.DOTALL,
)


@dataclass
class Block:
    """A fenced block that can run, with the output that the page quotes for it."""

    page: Path
    line: int
    language: str
    code: str
    status: int = 0
    needs: str | None = None
    skip: str | None = None
    quotes: list[str] = field(default_factory=list)

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    def obey(self, comment):
        settings, marked, reason = comment.partition("not run:")
        if marked:
            self.skip = " ".join(reason.split())
            assert self.skip, f"{self} does not say why it is not run"
        for setting in filter(str.strip, settings.split(";")):
            key, _, value = (part.strip() for part in setting.partition(":"))
            if key == "exit":
                self.status = int(value)
            else:
                assert key == "needs" and value in FRAMEWORKS, f"{self}: {setting}?"
                self.needs = value


def list_pages():
    return [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_page(page):
    return str(page.relative_to(ROOT))


def read_blocks(page):
    text = page.read_text()
    blocks = []
    for match in FENCE.finditer(text):
        line = text.count("\n", 0, match.start("code"))
        language = match["language"].strip()
        code = re.sub(f"(?m)^{match['indent']}", "", match["code"])
        where = f"{page.name}:{line}"
        assert language not in {"bash", "shell", "console", "py"}, (
            f"{where}: only sh and python blocks are run"
        )
        if language in {"sh", "python"}:
            blocks.append(Block(page, line, language, code))
            blocks[-1].obey(match["comment"] or "")
        elif language == "text":
            assert blocks, f"{where} quotes output, but no block comes before it"
            blocks[-1].quotes += filter(str.strip, code.splitlines())
    return blocks


def list_blocks(needs=None):
    """List the blocks that one environment runs, or skips."""
    blocks = [block for page in list_pages() for block in read_blocks(page)]
    return [block for block in blocks if block.needs == needs]


def read_prose(page):
    return FENCE.sub("", page.read_text())


def list_spans(page):
    """List the code within sentences and tables."""
    spans = re.findall(r"(`+)(.+?)\1", read_prose(page), re.DOTALL)
    return [" ".join(code.split()).replace(r"\|", "|") for _, code in spans]


def list_links(page):
    """List the file and the anchor of each relative link."""
    prose = re.sub(r"(?s)(`+).+?\1", "code", read_prose(page))
    links = re.findall(r"\]\((?![a-z]+:)([^)#\s]*)#?([^)\s]*)\)", prose)
    return [((page.parent / to).resolve() if to else page, at) for to, at in links]


def list_anchors(page):
    """List the anchors that GitHub gives the headings."""
    headings = re.findall(r"(?m)^#+ +(.*?) *$", read_prose(page))
    slugs = Counter(
        re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        for heading in headings
    )
    return {
        f"{slug}-{index}" if index else slug
        for slug, count in slugs.items()
        for index in range(count)
    }

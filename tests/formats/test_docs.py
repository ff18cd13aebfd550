"""The examples in the manual give what it says, and its links lead somewhere."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from loopback import environment, riffle_local

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
GUIDES = sorted(page for page in (DOCS / "guides").glob("*.md") if page.name != "README.md")
# A page whose examples were not found would pass unread.
LEAST_EXAMPLES = {"changes": 5, "erase": 1, "expressions": 5, "folders": 2, "formats": 5, "mirror": 5, "modes": 5}
LEAST_EXAMPLES |= {"rejects": 2, "rules": 5}


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)```", text, re.MULTILINE | re.DOTALL)


def commands(example):
    return re.findall(r"^\$ (.*)", example, re.MULTILINE)


def save_files(text, folder):
    """Saves each block that the page shows under a file's name."""
    for name, content in re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)```", text, re.MULTILINE | re.DOTALL):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def shell(command, folder, variables):
    path = f"{Path(os.environ['RIFFLE']).parent}:{os.environ['PATH']}"
    options = {"cwd": folder, "env": variables | {"PATH": path, "LC_ALL": "C"}, "text": True}
    return subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)


@pytest.mark.parametrize("page", LEAST_EXAMPLES)
def test_each_example_prints_what_the_page_shows(riffle, tmp_path, page):
    text = (DOCS / f"{page}.md").read_text()
    save_files(text, tmp_path)
    examples = blocks(text, "console")
    assert len(examples) >= LEAST_EXAMPLES[page]
    for example in examples:
        riffle.table("id:S", "people", ttl="expires")
        riffle.table("pk:S,sk:S", "shop")
        printed = ""
        for command in commands(example):
            printed += f"$ {command}\n{shell(command, tmp_path, riffle.environment).stdout}"
        printed = re.sub(r" at \d{4}-\S+Z", " at 2026-05-01T12:00:00Z", printed)
        assert re.sub(r" in \d+\.\d s", " in 0.1 s", printed) == example


class Terminal:
    """Types commands as the reader of a guide does, who fills in each ID from what was printed before."""

    def __init__(self, folder, variables):
        self.folder, self.variables = folder, variables
        self.printed = ""
        self.status = 0

    def run(self, command):
        typed = command
        if needs_id := re.match(r"(riffle \w+) ID\b", command):
            suggested = re.findall(rf"{needs_id[1]} [0-9a-f]{{32}}", self.printed)
            typed = command.replace(needs_id[0], suggested[-1])
        # Each command has a new shell, in which $? must be the status of the command before.
        ran = shell(f"(exit {self.status}); {typed}", self.folder, self.variables)
        self.printed += ran.stdout
        self.status = ran.returncode
        return f"$ {command}\n{ran.stdout}"


def without_what_varies(printed):
    """Masks ids, times, and the figures that follow from a scan's read units."""
    printed = re.sub(r"\b[0-9a-f]{32}\b", "ID", printed)
    printed = re.sub(r"(?<=\s)\d{4}-\d\d-\d\dT[\d:]+Z", "TIME", printed)
    printed = re.sub(r" in \d+\.\d s", " in SECONDS", printed)
    printed = re.sub(r"about \d+s", "about SECONDS", printed)
    printed = re.sub(r"[\d.]+% of a full load", "PART of a full load", printed)
    return re.sub(r"\d+ read units?", "READ UNITS", printed)


@pytest.fixture(scope="module")
def guide_variables():
    """Follows the setup in the guides' index, on a free port. Gives the variables of the second terminal."""
    start, exports = blocks((DOCS / "guides/README.md").read_text(), "sh")[:2]
    words = shlex.split(start.replace("\\\n", ""))
    assert words[:2] == ["riffle", "local"]
    with riffle_local(*words[2:]) as endpoint:
        exported = dict(re.findall(r"(\w+)=(\S+)", exports.replace("http://127.0.0.1:4577", endpoint)))
        assert exported["AWS_ENDPOINT_URL"] == endpoint
        yield environment(endpoint) | exported


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_a_guide_followed_in_order_prints_what_it_shows(guide_variables, tmp_path, page):
    text = page.read_text()
    save_files(text, tmp_path)
    shown = "".join(blocks(text, "console"))
    assert len(commands(shown)) >= 5
    terminal = Terminal(tmp_path, guide_variables)
    printed = "".join(terminal.run(command) for command in commands(shown))
    assert without_what_varies(printed) == without_what_varies(shown)


def test_the_index_lists_every_guide():
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", (DOCS / "guides/README.md").read_text(), re.MULTILINE)
    assert listed and sorted(listed) == [page.name for page in GUIDES]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """The anchors that GitHub makes of a page's headings."""
    found = set()
    for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE):
        anchor = first = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{first}-{repeats}"
        found.add(anchor)
    return found


def test_every_relative_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]:
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert broken == []

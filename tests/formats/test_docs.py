"""The examples in the manual give what it says."""

import os
import re
import subprocess
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
# A page whose examples were not found would pass unread.
LEAST_EXAMPLES = {"changes": 5, "erase": 1, "expressions": 5, "folders": 2, "formats": 5, "mirror": 5, "modes": 5}
LEAST_EXAMPLES |= {"rejects": 2, "rules": 5}


@pytest.mark.parametrize("page", LEAST_EXAMPLES)
def test_each_example_prints_what_the_page_shows(riffle, tmp_path, page):
    text = (DOCS / f"{page}.md").read_text()
    for name, content in re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)```", text, re.MULTILINE | re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    path = f"{Path(os.environ['RIFFLE']).parent}:{os.environ['PATH']}"
    examples = re.findall(r"^```console\n(.*?)```", text, re.MULTILINE | re.DOTALL)
    assert len(examples) >= LEAST_EXAMPLES[page]
    for example in examples:
        riffle.table("id:S", "people", ttl="expires")
        riffle.table("pk:S,sk:S", "shop")
        printed = ""
        for command in re.findall(r"^\$ (.*)", example, re.MULTILINE):
            options = {"cwd": tmp_path, "env": riffle.environment | {"PATH": path, "LC_ALL": "C"}, "text": True}
            ran = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
            printed += f"$ {command}\n{ran.stdout}"
        printed = re.sub(r" at \d{4}-\S+Z", " at 2026-05-01T12:00:00Z", printed)
        assert re.sub(r" in \d+\.\d s", " in 0.1 s", printed) == example

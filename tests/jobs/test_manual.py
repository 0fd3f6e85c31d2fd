"""Every `sh` and `python` block of the README and docs runs, page by page and in order."""

import re
import shlex

import pytest
from harness import ROOT, copy_project, started

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def steps(page):
    """Python blocks share their names, so each runs after the page's earlier ones, in one script."""
    found, python = [], ""
    for language, code in _BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "sh":
            found.append(code)
            continue
        if found and found[-1].startswith("python -c "):
            found.pop()
        python += code
        found.append(f"python -c {shlex.quote(python)}\n")
    return found


def runnable():
    return [
        pytest.param(page, marks=[pytest.mark.slow] * (page.name != "README.md"))
        for page in PAGES
        if steps(page)
    ]


@pytest.mark.parametrize("page", runnable(), ids=lambda page: page.name)
def test_the_commands_of_a_page_run(scratch, page):
    copy_project(scratch)
    (scratch / "page.sh").write_text("".join(steps(page)), encoding="utf-8")
    with started("bash", "-euo", "pipefail", "page.sh") as process:
        assert process.wait(900) == 0, process.said()[-3000:]
        assert "Traceback" not in process.said()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []

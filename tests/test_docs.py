"""The manual holds together: its links lead somewhere, its index is whole, and its tables are well formed."""

import re

import pytest

from tests.support.outside import ROOT

README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@each_page
def test_the_rows_of_a_table_are_equally_long(page):
    for table in re.findall(r"(?:^\|.*\n)+", prose(page).replace(r"\|", ""), re.MULTILINE):
        rows = table.splitlines()
        assert rows[1].startswith("|---")
        assert len({row.count("|") for row in rows}) == 1, rows[0]


def test_the_readme_lists_every_page():
    listed = README.read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in listed] == []

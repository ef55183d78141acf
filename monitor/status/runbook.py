"""The runbook as HTML, so that an alert can link to it wherever the daemon runs. runbook.md is docs/runbook.md."""

import re
from functools import cache
from importlib.resources import files

_OTHER_PAGE = re.compile(r"\[([^]]+)]\(([\w-]+\.md)[^)]*\)")
_ALERT = r"(Model[A-Z]\w+)"


@cache
def runbook_html() -> str:
    """Each alert's name is an anchor: at its own heading, or else where it is first named."""
    from markdown_it import MarkdownIt

    text = (files(__package__) / "runbook.md").read_text("utf-8")
    html: str = MarkdownIt("js-default").render(_OTHER_PAGE.sub(r"\1 (`docs/\2`)", text))
    anchored = set()

    def anchor(found: re.Match[str]) -> str:
        tag, name = found.groups()
        if name in anchored:
            return found[0]
        anchored.add(name)
        return f'<{tag} id="{name}">{name}'

    for tags in "h3", "code":
        html = re.sub(f"<({tags})>{_ALERT}", anchor, html)
    return html

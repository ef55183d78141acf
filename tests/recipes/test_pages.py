"""Each recipe is listed, has a test, and shows the very config that is tested."""

import re

import pytest
import yaml

from tests.support.outside import ROOT

INDEX = ROOT / "docs/recipes/README.md"


@pytest.mark.parametrize("page", sorted(set(INDEX.parent.glob("*.md")) - {INDEX}), ids=lambda page: page.stem)
def test_a_recipe_is_listed_and_tested(page):
    assert f"({page.name})" in INDEX.read_text()
    assert (ROOT / "tests/recipes" / f"test_{page.stem.replace('-', '_')}.py").exists()
    shown = re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)[0]
    assert yaml.safe_load(shown) == yaml.safe_load((ROOT / "configs" / f"{page.stem}.yaml").read_text())

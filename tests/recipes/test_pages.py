"""Each recipe has a test, and shows the very config that is tested."""

import re

import pytest
import yaml

from tests.support.outside import ROOT


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/recipes/*.md")), ids=lambda page: page.stem)
def test_a_recipe_is_tested(page):
    assert (ROOT / "tests/recipes" / f"test_{page.stem.replace('-', '_')}.py").exists()
    shown = re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)[0]
    assert yaml.safe_load(shown) == yaml.safe_load((ROOT / "configs" / f"{page.stem}.yaml").read_text())

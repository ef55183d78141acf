import pytest

from tests.generated import GENERATED
from tests.support.outside import ROOT


@pytest.mark.parametrize("name", GENERATED)
def test_the_committed_file_is_fresh(name):
    fresh = (ROOT / name).read_text(encoding="utf-8") == GENERATED[name]()
    assert fresh, f"{name} is stale: run `uv run python -m tests.generated`"

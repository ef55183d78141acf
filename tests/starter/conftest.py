import time

import pandas as pd
import pytest

from monitor.pipeline.plan import load
from monitor.replay import schedule
from monitor.replay.run import replay
from monitor.replay.summary import summarise
from monitor.starter.propose import propose
from monitor.starter.question import Given
from monitor.starter.sample import sample_files
from monitor.starter.writing import as_config


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Gives the proposed model, and its replay. A file is a path, bytes, a frame, or CSV with ` / ` between lines."""
    monkeypatch.setattr(schedule, "SPARSE_EVALUATIONS", 3)

    def written(place, content):
        path = tmp_path / f"file{place}"
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        if isinstance(content, str):
            content = content.replace(" / ", "\n").encode()
        if not isinstance(content, bytes):
            return content
        path.write_bytes(content)
        return path

    def start(*files, **given):
        paths = [written(place, one) for place, one in enumerate(files)]
        proposal = propose(sample_files(paths, lambda *_: None), Given(**given), time.time())
        (tmp_path / "c.yaml").write_text(as_config("m", proposal.settings()))
        (plan,) = load(tmp_path / "c.yaml")[1]
        return plan.config, summarise(replay(plan, paths, time.time(), lambda *_: None, None, with_page=False))

    return start

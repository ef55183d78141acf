"""A real MLServer's answers, posted as KServe's logger posts them."""

import gzip
import json
import subprocess
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from monitor.decode.kserve import RESPONSE
from tests.support.daemon import free_port
from tests.support.outside import program
from tests.support.servers import server

TRAIN = """
import joblib, sklearn.linear_model
joblib.dump(sklearn.linear_model.LogisticRegression().fit([[-2], [-1], [1], [2]], [0, 0, 1, 1]), "model.joblib")
"""
INPUTS = np.linspace(-3, 3, 200)
OUTCOMES = (INPUTS + np.random.default_rng(0).normal(size=200) > 0).astype(int).tolist()


@pytest.fixture
def infer(tmp_path):
    """Asks scikit-learn's stock runtime for one output, as `requests` does, and gives the bytes that it answers."""
    mlserver = Path(program("mlserver")).resolve()
    subprocess.run([mlserver.with_name("python"), "-c", TRAIN], cwd=tmp_path, check=True)
    ports = {f"{kind}_port": free_port() for kind in ("http", "grpc", "metrics")}
    (tmp_path / "settings.json").write_text(json.dumps({"host": "127.0.0.1", "parallel_workers": 0} | ports))
    model = {"name": "churn", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "model.joblib"}}
    (tmp_path / "model-settings.json").write_text(json.dumps(model))
    url = f"http://127.0.0.1:{ports['http_port']}/v2/models/churn"

    def infer(output):
        tensor = {"name": "x", "shape": [len(INPUTS), 1], "datatype": "FP64", "data": INPUTS.tolist()}
        body = json.dumps({"inputs": [tensor], "outputs": [{"name": output}]}).encode()
        headers = {"Content-Type": "application/json", "Accept-Encoding": "gzip, deflate"}
        with urllib.request.urlopen(urllib.request.Request(f"{url}/infer", body, headers)) as answer:
            assert answer.headers["Content-Encoding"] == "gzip"
            return answer.read()

    command = [mlserver, "start", tmp_path]
    with server(command, tmp_path / "mlserver.log", lambda: urllib.request.urlopen(f"{url}/ready"), cwd=tmp_path):
        yield infer


def test_its_gzipped_answers_with_made_up_ids_give_pairs(infer, daemon):
    answers = {output: infer(output) for output in ("predict_proba", "predict")}
    monitor = daemon({output: {"task": "binary"} for output in answers})
    headers = {"Ce-Specversion": "1.0", "Ce-Type": RESPONSE, "Ce-Id": "order-7", "Content-Type": "application/json"}
    for model, body in answers.items():
        assert json.loads(gzip.decompress(body))["id"] != "order-7"
        assert monitor.request("POST", f"/v1/models/{model}/kserve", body, headers).status == 200
        monitor.post([{"id": f"order-7/{row}", "outcome": outcome} for row, outcome in enumerate(OUTCOMES)], model)

    scrape = monitor.scrape()
    assert scrape.by("model", "model_pairs_total") == dict.fromkeys(answers, 200)
    assert scrape.get("model_auc", model="predict_proba", window="1h") == pytest.approx(roc_auc_score(OUTCOMES, INPUTS))
    pages = {model: monitor.request("GET", f"/?model={model}").body for model in answers}
    assert [model for model, page in pages.items() if b"The predictions are classes" in page] == ["predict"]

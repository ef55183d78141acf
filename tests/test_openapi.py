"""A new route, or a new shape of answer, fails here until monitor/service/routes/openapi.yaml describes it."""

import json
from importlib.resources import files

import jsonschema
import numpy as np
import pytest
import yaml
from openapi_spec_validator import validate

from monitor.service.routes import all_routes
from tests.support.daemon import Daemon

WRITTEN = yaml.safe_load(files("monitor.service.routes").joinpath("openapi.yaml").read_bytes())
OPERATIONS = [(method, path) for path, item in WRITTEN["paths"].items() for method in item]
AUTH = {"token": "secret", "ingest_token": "ingest"}
TOKEN = {"Authorization": "Bearer secret"}
ALERT = {"metric": "accuracy", "window": 1000, "below": 0.99}
MODELS = {"m": {"task": "binary", "variant": "version", "alerts": [ALERT]}, "idle": {"task": "regression"}}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    daemon = Daemon(tmp_path_factory.mktemp("served"), MODELS, auth=AUTH).start()
    random = np.random.default_rng(0)
    events = [{"prediction": "a rejection for the status to list"}]
    for id, chance in enumerate(random.random(400)):
        events += [{"id": id, "prediction": chance**power, "version": power} for power in (1, 2)]
        events += [{"id": id, "outcome": int(random.random() < chance)}]
    daemon.post(events, **TOKEN)
    yield daemon
    daemon.kill()


def resolved(part):
    if "$ref" not in part:
        return part
    *_, section, name = part["$ref"].split("/")
    return WRITTEN["components"][section][name]


def call(daemon, method, path, model="m", headers=TOKEN, body=None):
    """Holds the answer against the description, and returns its status."""
    operation = WRITTEN["paths"][path][method]
    parameters = map(resolved, operation.get("parameters", []))
    examples = {one["name"]: one["example"] for one in parameters if one["in"] == "header" and "example" in one}
    response = daemon.request(method.upper(), path.format(model=model), body, examples | headers)
    described = resolved(operation["responses"][str(response.status)])
    assert all(response.headers[name] for name in described.get("headers", {}))
    kind = response.headers.get_content_type()
    content = json.loads(response.body) if kind == "application/json" else response.body.decode(errors="replace")
    jsonschema.validate(content, described["content"][kind]["schema"] | {"components": WRITTEN["components"]})
    return response.status


def test_the_served_description_is_valid_and_names_the_models(served):
    description = json.loads(served.request("GET", "/openapi.json", headers=TOKEN).body)
    validate(description)
    assert description["components"]["parameters"]["model"]["schema"]["enum"] == list(MODELS)
    assert description["paths"] == WRITTEN["paths"]


def test_it_names_every_route_and_no_other():
    assert sorted(OPERATIONS) == sorted((route.method.lower(), route.path) for route in all_routes())


@pytest.mark.parametrize(("method", "path"), OPERATIONS)
def test_real_answers_match_it(served, method, path):
    operation = WRITTEN["paths"][path][method]
    for kind, content in operation.get("requestBody", {}).get("content", {}).items():
        body = json.dumps(content["example"]) if kind == "application/json" else content["example"]
        assert call(served, method, path, headers=TOKEN | {"Content-Type": kind}, body=body) == 200
    if "requestBody" not in operation:
        assert call(served, method, path) == 200
    assert call(served, method, path, headers={}) == (200 if operation.get("security") == [] else 401)
    assert call(served, method, path, headers=TOKEN | {"Origin": "http://other.test"}) == 403
    if "{model}" in path:
        assert call(served, method, path, model="nobody") == 404
        call(served, method, path, model="idle")


def test_the_ingest_token_opens_only_the_routes_that_take_events(served):
    headers = {"Authorization": "Bearer ingest"}
    opened = {path for method, path in OPERATIONS if call(served, method, path, headers=headers) != 403}
    assert opened == {"/v1/models/{model}/events", "/v1/models/{model}/kserve", "/metrics", "/-/healthy", "/-/ready"}
    for path in "/v1/models/m/forget?/events", "/v1/models/m%2Fevents/forget", "/v1/models/m/forget/../events/x":
        assert served.request("POST", path, b"{}", headers).status == 403
    assert served.post([{"prediction": 0.9, "outcome": 1}], **headers)[0] == 200


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        ({}, '{"prediction": "x"}', 422),
        ({}, "{", 400),
        ({"Content-Type": "text/plain"}, "{}", 415),
        ({"Content-Length": str(17 << 20)}, None, 413),
    ],
)
def test_refusals_match_it(served, headers, body, status):
    headers = TOKEN | {"Content-Type": "application/json"} | headers
    assert call(served, "post", "/v1/models/{model}/events", headers=headers, body=body) == status

import pytest

from monitor.errors import UserError
from monitor.pipeline.plan import load
from tests.support.daemon import run
from tests.support.outside import ROOT

MODEL = "models:\n  m:\n    task: regression\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "c.yaml").write_text(text)
        return load(tmp_path / "c.yaml")

    return read


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "c.yaml:1: models: is required"),
        ("models: [", "not valid YAML"),
        (MODEL + "    widows: [1h]", "c.yaml:4: models.m.widows: unknown key; did you mean 'windows'?"),
        (MODEL + "    task: binary", "c.yaml:4: task: repeated key, first on line 3"),
        (MODEL.replace("regression", "Regresion"), "c.yaml:3: models.m.task: 'Regresion' is not valid; did you mean"),
        (MODEL + "    metrics:\n    - mae\n    - rsme", "c.yaml:6: models.m.metrics[1]: 'rsme' is not a regression"),
        (MODEL + "    metrics: [{mae: {k: 1}}]", "mae has no such parameter"),
        (MODEL + "    windows: [1 hour]", "windows[0]: '1 hour' is not a window"),
        (MODEL + "    windows: [0]", "from 1 to"),
        (MODEL + "    windows: [1h, 60m]", "windows[1]: repeats"),
        (MODEL + "    windows: [{length: 1h, lagg: 1h}]", "did you mean 'lag'?"),
        (MODEL + "    max_delay: 14", "max_delay: '14' is not a duration"),
        (MODEL + "    max_segments: many", "expected a whole number, not 'many'"),
        (MODEL + "    timezone: Mars/Olympus", "models.m.timezone"),
        (MODEL + "    threshold: 0.5", "does not apply to regression"),
        (MODEL + "    zero_guard: {policy: floor}", "give an `epsilon`"),
        (MODEL + "    default_outcome: 0", "needs `settle`"),
        (MODEL + "    default_outcome: zero\n    settle: 1d", "c.yaml:4: models.m.default_outcome: 'zero' is not a"),
        (MODEL + "    settle: 30d", "shorter than `max_delay`"),
        (MODEL + "    alerts: [{metric: mae}]", "alerts[0]: give exactly one"),
        (MODEL + "    alerts: [{metric: mae, above: 1, where: {v: 2}}]", "add [v] to the model's `segments`"),
        (MODEL + "    alerts: [{metric: mae, above: 1, name: 'a b'}]", "alerts[0].name"),
        (MODEL.replace("m:", "../m:"), "a model's name"),
        (MODEL + "listen: 10464", "is not HOST:PORT"),
        (MODEL + "auth: {token: '${NO_SUCH_VARIABLE}'}", "c.yaml:4: the environment variable NO_SUCH_VARIABLE"),
        (MODEL + "auth: {token: ''}", "auth.token"),
        (MODEL + "auth: {token: }", "auth.token"),
        (MODEL + "auth: {ingest_token: a}", "auth.token"),
        (MODEL + "auth: {token: a, ingest_token: ''}", "auth.ingest_token"),
        (MODEL + "auth: {token: a, ingest_token: a}", "`ingest_token` must differ from `token`"),
        ("a: &a [*a]", "an anchor contains itself"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "more than the limit"),
    ],
)
def test_a_mistake_is_named_with_its_place(read, text, message):
    with pytest.raises(UserError) as raised:
        read(text)
    assert message in str(raised.value)


def test_values_that_yaml_alone_would_misread(read):
    config, _ = read(
        MODEL + "    zero_guard: {epsilon: 1e-6}\n"
        "  b: {task: binary, classes: [no, yes]}\n"
        "  c: {task: binary, classes: [7, 07]}"
    )
    assert config.models["m"].zero_guard.epsilon == 1e-6
    assert [config.models[name].classes for name in "bc"] == [("no", "yes"), ("7", "07")]


def test_anchors_variables_and_relative_paths(read, tmp_path, monkeypatch):
    monkeypatch.setenv("DELAY", "2w")
    config, _ = read("models:\n  a: &a {task: binary, max_delay: '${DELAY}'}\n  b: {<<: *a, task: regression}")
    assert (config.models["b"].task, config.models["b"].max_delay) == ("regression", 14 * 86400)
    assert config.data_dir == tmp_path / "data"


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.yaml")), ids=lambda path: path.name)
def test_the_examples_are_valid(path):
    assert load(path)[1]


def test_check_exits_with_the_verdict(tmp_path):
    assert run("check", ROOT / "configs/minimal.yaml").returncode == 0
    (tmp_path / "open.yaml").write_text(MODEL + "listen: 0.0.0.0:10464")
    refused = run("check", tmp_path / "open.yaml")
    assert (refused.returncode, "auth: none" in refused.stderr, "Traceback" in refused.stderr) == (1, True, False)


def test_only_the_secrets_may_be_unset_where_none_is_needed(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("""
        auth: {token: "${UNSET_A}", ingest_token: "${UNSET_B}"}
        notify: [{webhook: "https://me:${UNSET_C}@example.org"}]
        models:
          a: {task: regression, sources: [{sql: {url: "${UNSET_D}", query: select 1}}]}
          b:
            task: regression
            sources: [{kafka: {brokers: k, topics: t, schema_registry: "${UNSET_E}", options: {p: "${UNSET_F}"}}}]
    """)
    for command in "rules", "dashboard":
        done = run(command, config)
        assert done.returncode == 0
        assert "UNSET" not in done.stdout + done.stderr
    assert "UNSET_A is not set" in run("check", config).stderr
    config.write_text("models: {a: {task: regression, segments: ['${UNSET_A}']}}")
    assert "UNSET_A is not set" in run("rules", config).stderr
    config.write_text("{notify: {webhook: 'https://a', severity: '${UNSET_A}'}, models: {a: {task: regression}}}")
    assert "UNSET_A is not set" in run("rules", config).stderr

import json
import re
import subprocess
from functools import cache

import pytest
import yaml

from monitor.commands import main
from monitor.export.rules import rule_groups
from monitor.pipeline.plan import load
from tests.support import kubernetes
from tests.support.daemon import eventually, run
from tests.support.outside import ROOT, program

FOLDERS = {path.parent.name: path.parent for path in sorted((ROOT / "deploy").rglob("kustomization.yaml"))}
URL = "https://monitor.example.org"


@cache
def built(name):
    done = subprocess.run([program("kustomize"), "build", FOLDERS[name]], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return list(yaml.safe_load_all(done.stdout))


def of_kind(name, kind):
    return [resource for resource in built(name) if resource["kind"] == kind]


def pods(name):
    """As the controllers would make them. The API server checks a pod far more closely than its template."""
    for workload in of_kind(name, "StatefulSet") + of_kind(name, "Deployment"):
        template = workload["spec"]["template"]
        claims = [claim["metadata"]["name"] for claim in workload["spec"].get("volumeClaimTemplates", [])]
        volumes = [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]
        metadata = template["metadata"] | {"name": workload["metadata"]["name"]}
        spec = template["spec"] | {"volumes": template["spec"]["volumes"] + volumes}
        yield {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def containers(pod):
    return pod["spec"].get("initContainers", []) + pod["spec"]["containers"]


def monitor_of(pod):
    return next(one for one in containers(pod) if one["image"].startswith("model-monitor:"))


def selects(selector, pod):
    return selector.items() <= pod["metadata"]["labels"].items()


def operator_kind(kind):
    """Makes the kind known. The Operator's own schemas are not at hand, so any `spec` passes."""
    schema = {"type": "object", "properties": {"spec": {"x-kubernetes-preserve-unknown-fields": True}}}
    group, plural = "monitoring.coreos.com", f"{kind.lower()}s"
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    }


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with kubernetes.cluster(tmp_path_factory.mktemp("cluster")) as api:
        for kind in "PodMonitor", "PrometheusRule":
            assert api.create(operator_kind(kind)) is None
            path = f"/apis/monitoring.coreos.com/v1/{kind.lower()}s"
            eventually(lambda path=path: api.request("GET", path)[0] == 200)
        yield api


def restricted_namespace(cluster, name):
    metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    assert cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}) is None
    return name


@pytest.mark.parametrize("name", FOLDERS)
def test_the_api_server_accepts_every_resource_and_pod(cluster, name):
    namespace = restricted_namespace(cluster, name)
    assert built(name)
    for resource in *built(name), *pods(name):
        assert cluster.create(resource, namespace) is None


def test_the_api_server_would_refuse_a_mistake(cluster):
    namespace, (pod,) = restricted_namespace(cluster, "mistakes"), pods("shared")
    for change, cause in ({"volume": []}, "unknown field"), ({"securityContext": {}}, "runAsNonRoot"):
        assert cause in cluster.create(pod | {"spec": pod["spec"] | change}, namespace)


def test_the_api_server_accepts_rules_with_a_namespace_and_labels(cluster):
    namespace = restricted_namespace(cluster, "ml")
    options = ["--format=operator", "--name=eta.rules", "--namespace=ml", "--label=a.example/team=ML", "--label=tier=1"]
    config = FOLDERS["config"] / "config.yaml"
    resource = yaml.safe_load(run("rules", config, *options).stdout)
    labels = {"a.example/team": "ML", "tier": "1"}
    assert resource["metadata"] == {"name": "eta.rules", "namespace": "ml", "labels": labels}
    assert cluster.create(resource, namespace) is None


@pytest.mark.parametrize("own_features", [0, 4])
def test_the_rules_of_100_models_fit_kubectl_apply_and_the_operator(cluster, tmp_path, own_features):
    models = {
        f"demand-forecast-{number}": {
            "task": ("regression", "binary")[number % 2],
            "segments": ["region"],
            "features": ["age", *(f"input_{number}_{one}" for one in range(own_features))],
        }
        for number in range(100)
    }
    config = tmp_path / "config.yaml"
    config.write_text(json.dumps({"external_url": URL, "models": models}))
    printed = run("rules", config, "--format=operator", check=True).stdout
    resources = list(yaml.load_all(printed, yaml.CSafeLoader))
    namespace = restricted_namespace(cluster, f"large-{own_features}")
    assert (len(resources) > 1) == bool(own_features)
    for resource in resources:
        assert len(yaml.dump(resource["spec"], Dumper=yaml.CSafeDumper)) < 512 << 10
        applied = re.sub("[<>&]", r"\\u0000", json.dumps(resource, separators=(",", ":")))  # as long as Go writes it
        resource["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": applied}
        assert cluster.create(resource, namespace) is None
    rules = [rule for resource in resources for rule in resource["spec"]["groups"][0]["rules"]]
    assert rules == rule_groups(load(config)[1], URL)["groups"][0]["rules"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--match prod", "as in namespace=prod"),
        ("--match model=eta", "not a label of a scrape target"),
        ("--match job=a --match job=b", "names a label twice"),
        ("--namespace ml", "add --format operator"),
        ("--format operator --label release", "as in release=prometheus"),
        ("--format operator --label a=b,c=d", "not one Kubernetes label"),
        ("--format operator --name My_Rules", "lower-case"),
    ],
)
def test_rules_refuses_what_kubernetes_would(options, cause, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["model-monitor", "rules", "config.yaml", *options.split()])
    with pytest.raises(SystemExit) as stopped:
        main()
    printed = capsys.readouterr()
    assert stopped.value.code and cause in f"{stopped.value.code}{printed.err}" and not printed.out


@pytest.mark.parametrize("name", [name for name in FOLDERS if name not in ("config", "operator")])
def test_the_monitor_is_configured_reachable_scraped_and_durable(name, tmp_path, monkeypatch):
    (pod_monitor,) = of_kind("operator", "PodMonitor")
    (endpoint,) = pod_monitor["spec"]["podMetricsEndpoints"]
    configs = {one["metadata"]["name"]: one["data"] for one in of_kind(name, "ConfigMap")}
    assert list(pods(name))
    for pod in pods(name):
        monitor, volumes = monitor_of(pod), {volume["name"]: volume for volume in pod["spec"]["volumes"]}
        mounts = {mount["mountPath"]: volumes[mount["name"]] for mount in monitor["volumeMounts"]}
        variables = {variable["name"]: variable for variable in monitor["env"]}
        is_scraped = name != "kafka" or "merge" in monitor.get("args", [])  # the merger speaks for its replicas
        assert selects(pod_monitor["spec"]["selector"]["matchLabels"], pod) == is_scraped
        assert {"name": endpoint["port"], "containerPort": 10464} in monitor["ports"]
        assert "secretKeyRef" in variables["MODEL_MONITOR_TOKEN"]["valueFrom"]
        assert monitor["securityContext"]["readOnlyRootFilesystem"]
        assert "persistentVolumeClaim" in mounts["/var/lib/model-monitor"]
        (tmp_path / "config.yaml").write_text(configs[mounts["/etc/model-monitor"]["configMap"]["name"]]["config.yaml"])
        with monkeypatch.context() as environment:
            for variable in variables:
                environment.setenv(variable, variable)
            assert load(tmp_path / "config.yaml")[0].token
    for service in of_kind(name, "Service"):
        (pod,) = [pod for pod in pods(name) if selects(service["spec"]["selector"], pod)]
        ports = {value for one in containers(pod) for port in one["ports"] for value in port.values()}
        assert {port["targetPort"] for port in service["spec"]["ports"]} <= ports


def test_nothing_about_the_sidecar_holds_back_or_restarts_the_model():
    (pod,) = pods("sidecar")
    sidecar = monitor_of(pod)
    assert sidecar["restartPolicy"] == "Always" and sidecar["command"][0] == "keep-running"
    assert not {"startupProbe", "readinessProbe", "livenessProbe"} & sidecar.keys()
    assert "limits" not in sidecar["resources"]
    secrets = [entry["valueFrom"] for one in containers(pod) for entry in one["env"] if "valueFrom" in entry]
    assert [secret["secretKeyRef"]["optional"] for secret in secrets] == [True, True, True]
    assert [entry["valueFrom"]["secretKeyRef"]["key"] for entry in pod["spec"]["containers"][0]["env"]] == [
        "ingest-token"
    ]
    assert pod["spec"]["volumes"][0]["configMap"] == {"name": "model-monitor", "optional": True}

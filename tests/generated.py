"""The committed files that are generated. `python -m tests.generated` writes them all again."""

from tests.support.daemon import run
from tests.support.outside import ROOT

DEMO, KUBERNETES = "monitor/demo/config.yaml", "deploy/kubernetes/config/config.yaml"


def output_of(*arguments):
    def generate():
        done = run(*arguments, cwd=ROOT)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return generate


GENERATED = {
    "deploy/compose/rules.yml": output_of("rules", DEMO),
    "deploy/compose/grafana/dashboard.json": output_of("dashboard", DEMO),
    "deploy/kubernetes/operator/prometheusrule.yaml": output_of("rules", KUBERNETES, "--format=operator"),
}

if __name__ == "__main__":
    for name, generate in GENERATED.items():
        (ROOT / name).write_text(generate(), encoding="utf-8")
        print(name)

import json
import re
import signal
import subprocess
import zipfile
from urllib.request import urlopen

from tests.support.daemon import COMMAND, eventually, run
from tests.support.outside import ROOT, program


def test_the_demo_is_quiet_until_the_faults_and_ends_by_naming_them():
    shown = run("demo", "--fault-after", 3, "--listen", "127.0.0.1:0", check=True).stdout
    before, _, after = shown.partition("Fault in")
    assert "http://127.0.0.1:" in before
    assert "breached" not in before
    assert "is breached in chick_weight" in after and "is breached in phishing" in after
    assert re.search(r"Cause in chick_weight: .* diet 3", after)
    assert re.search(r"Cause in phishing: .*form_handler is stuck at 1", after)


def test_a_demo_in_the_background_starts_without_a_warning_and_stops_on_sigterm():
    def ignore_ctrl_c():  # as a shell does for `command &`
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    command = [*COMMAND, "demo", "--keep-running", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=ignore_ctrl_c) as demo:
        try:
            assert "Two models" in demo.stdout.readline()
            url = re.search(r"http://[^/]+", demo.stdout.readline())[0]

            def models():
                return json.load(urlopen(f"{url}/v1/status"))["models"]

            eventually(lambda: all(model["counts"].get("pairs") for model in models()))
            assert [model["warnings"] for model in models()] == [[], []]
            demo.terminate()
            assert demo.wait(30) == 0
        finally:
            demo.kill()


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    subprocess.run([program("uv"), "build", "--quiet", "--wheel", "--out-dir", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    files = {path for path in ROOT.glob("monitor/**/*") if path.is_file() and path.suffix != ".pyc"}
    files -= {ROOT / "monitor/client" / name for name in ("pyproject.toml", "standalone.py")}  # of the client's wheel
    assert {str(path.relative_to(ROOT)) for path in files} <= set(zipfile.ZipFile(wheel).namelist())

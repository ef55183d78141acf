import gc
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, root_mean_squared_error

from monitor import Client
from monitor.client.outbox import Stats
from monitor.errors import UserError
from tests.support.daemon import Daemon, eventually, free_port

RENAMES = {"id": "trip", "prediction": "eta", "outcome": "took", "timestamp": "at"}
MODELS = {
    **{name: {"task": "regression"} for name in ("plain", "bulk", "threads", "bad", "stamps", "exit", "pool")},
    "renamed": {"task": "regression", "fields": RENAMES, "segments": ["region"]},
    "composite": {"task": "regression", "fields": {"id": ["store", "day"]}},
    "sorted": {"task": "binary", "classes": ["no", "yes"]},
    "unsorted": {"task": "binary", "classes": ["stay", "leave"]},
}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    daemon = Daemon(tmp_path_factory.mktemp("served"), MODELS).start()
    yield daemon
    daemon.kill()


def value(daemon, name, model, **labels):
    return daemon.scrape().get(name, model=model, **({} if name.endswith("total") else {"window": "1h"}) | labels)


def python(script, *arguments):
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, timeout=60)


def test_halves_meet_by_a_given_or_a_returned_id(served):
    with Client("plain", served.url) as client:
        reused = np.array([10.0])
        client.outcome(np.int64(13), client.prediction(reused))
        reused[0] = 99
        assert client.prediction(np.float32(1), id=7) == 7
        client.outcome(5, "7")
        client.log(prediction=2, outcome=2)
    assert client.stats == Stats(accepted=5)
    assert value(served, "model_mae", "plain") == pytest.approx(7 / 3)


def test_a_table_larger_than_the_buffer_arrives_whole(served):
    predictions, outcomes = np.random.default_rng(0).normal(size=(2, 40_000))
    with Client("bulk", served.url, buffer_bytes=1_500_000, timeout=60) as client:
        ids = client.log_many(prediction=predictions.reshape(-1, 1))
        assert client.flush()
        client.log_many(pd.DataFrame({"id": ids, "outcome": outcomes}))
    assert client.stats == Stats(accepted=80_000)
    assert value(served, "model_rmse", "bulk") == pytest.approx(root_mean_squared_error(outcomes, predictions))


def test_threads_share_a_client(served):
    with Client("threads", served.url, timeout=60) as client, ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: [client.log(prediction=1, outcome=2) for _ in range(2000)], range(8)))
    assert value(served, "model_pairs_total", "threads") == 16_000


def test_the_config_may_rename_fields(served):
    with Client("renamed", served.url) as client:
        client.outcome(3, client.prediction(1, region="north"))
        client.log_many(pd.DataFrame({"trip": ["a", "b"], "eta": [1, 1]}), region="north")
        client.outcome(5, "a")
        client.log(trip="b", took=7)
    assert value(served, "model_segment_mae", "renamed", segment="north") == 4


def test_an_id_may_have_parts(served):
    with Client("composite", served.url) as client:
        client.prediction(1, store=4, day="mon")
        client.outcome(3, id=(4, "mon"))
        client.log(prediction=1, outcome=5)
        client.prediction(1, store=4)
    assert client.stats == Stats(accepted=3, rejected=1)
    assert value(served, "model_mae", "composite") == 3


def test_predict_proba_is_taken_only_where_its_order_is_certain(served, caplog):
    probabilities, outcomes = np.array([[0.8, 0.2], [0.3, 0.7]]), ["no", "yes"]
    with Client("sorted", served.url) as client:
        client.log_many(prediction=probabilities, outcome=outcomes)
    assert value(served, "model_log_loss", "sorted") == pytest.approx(log_loss(outcomes, probabilities))
    with Client("unsorted", served.url) as client:
        client.prediction(probabilities[:1])
    assert client.stats == Stats(rejected=1)
    assert "send only the probability of 'leave'" in caplog.text


def test_bad_events_are_counted_and_logged_and_cost_no_others(served, caplog):
    loop = []
    loop.append(loop)
    with Client("bad", served.url) as client:
        client.log(prediction=float("inf"), outcome=1)
        client.log(prediction=float("nan"), outcome=1)
        client.outcome(1)
        client.prediction(loop)
        client.prediction(1, id="\ud800")
        client.log_many(prediction=[1, 2], outcome=[1])
        client.log_many(7)
        client.log(prediction=1, outcome=2, extra=object())
    client.prediction(1)
    assert client.stats == Stats(accepted=1, rejected=3, dropped=5)
    assert "events rejected (3 so far): prediction: 'inf' is not a finite number" in caplog.text
    assert "events dropped (4 so far)" in caplog.text


def test_an_event_past_the_size_limit_does_not_hold_up_the_rest(served):
    with Client("bad", served.url, timeout=60) as client:
        client.log(prediction=1, outcome=2)
        client.log(prediction=1, outcome=2, image="x" * (17 << 20))
        client.log(prediction=1, outcome=2)
    assert client.stats == Stats(accepted=2, rejected=1)


def test_an_event_bears_the_time_of_its_call(served, monkeypatch):
    with Client("stamps", served.url) as client:
        client.log(prediction=0, outcome=1)
        monkeypatch.setattr("monitor.client.calls.time_ns", lambda: time.time_ns() - 7200 * 10**9)
        client.log(prediction=0, outcome=3)
    assert [value(served, "model_mae", "stamps", window=window) for window in ("1h", "24h")] == [1, 2]


def test_with_no_daemon_the_buffer_is_bounded_and_every_loss_is_told(caplog):
    client = Client("m", f"127.0.0.1:{free_port()}", buffer_bytes=10_000, timeout=0.01)
    for _ in range(1000):
        client.prediction(1.5)
    client.log_many(prediction=np.zeros(11_000))
    assert not client.flush()
    assert 0 < client.stats.waiting < 200
    assert client.stats.waiting + client.stats.dropped == 12_000
    eventually(lambda: "the buffer is full" in caplog.text and "no answer from" in caplog.text)
    client.close()
    assert client.stats == Stats(dropped=12_000)
    assert len(caplog.records) == 3


def test_the_exit_flushes_in_the_parent_and_in_its_children(served):
    script = """if True:
        import multiprocessing, os, sys
        from monitor import Client
        client = Client("exit", sys.argv[1], timeout=60)
        pair = {"prediction": 1, "outcome": 2}
        client.log(**pair)
        for method in "fork", "spawn":
            child = multiprocessing.get_context(method).Process(target=client.log, kwargs=pair)
            child.start()
            child.join()
        child = os.fork()
        client.log(**pair)
        if child:
            os.waitpid(child, 0)
    """
    assert python(script, served.url).returncode == 0
    assert value(served, "model_pairs_total", "exit") == value(served, "model_predictions_total", "exit") == 5


POOL = """
import ctypes, multiprocessing, sys, threading
from monitor import Client

client = Client("pool", sys.argv[1], timeout=60)

def score(number):
    Client("pool", sys.argv[1], timeout=60).log(prediction=number, outcome=0)

def score_in_a_thread(number):
    thread = threading.Thread(target=client.log, kwargs={"prediction": number, "outcome": 0})
    thread.start()
    thread.join()

def hang(started):
    client.log(prediction=0, outcome=0)
    started.send(True)
    while True:
        ctypes.CDLL(None).system(b"read line")  # no signal ends it, only the end of the input

if __name__ == "__main__":
    for method in "fork", "spawn", "forkserver":
        with multiprocessing.get_context(method).Pool(2) as pool:
            pool.map(score_in_a_thread if method != "forkserver" else score, range(100))
    waiting, started = multiprocessing.Pipe()
    with multiprocessing.Pool(1) as pool:
        pool.apply_async(hang, [started])
        waiting.recv()
"""


def test_the_end_of_a_pool_loses_nothing_and_still_stops_a_task_that_hangs(served, tmp_path):
    (tmp_path / "job.py").write_text(POOL)
    with subprocess.Popen([sys.executable, tmp_path / "job.py", served.url], stdin=subprocess.PIPE) as job:
        assert job.wait(60) == 0
    assert value(served, "model_pairs_total", "pool") == 301


def test_a_client_for_each_request_takes_one_thread_through_an_outage(daemon, caplog):
    stopped = daemon()
    stopped.kill()
    before = set(threading.enumerate())
    for number in range(500):
        Client("m", stopped.url).log(prediction=number, outcome=0)
    assert len(set(threading.enumerate()) - before) == 1
    eventually(lambda: "no answer from" in caplog.text)
    stopped.start()
    eventually(lambda: set(threading.enumerate()) <= before)
    assert value(stopped, "model_pairs_total", "m") == 500
    assert len(caplog.records) == 1


def test_clients_that_share_a_thread_keep_their_own_counts_and_close_alone(served):
    first, second = Client("threads", served.url), Client("threads", served.url)
    first.prediction("no number")
    second.outcome(1, "one")
    first.close()
    second.outcome(1, "two")
    second.close()
    assert (first.stats, second.stats) == (Stats(rejected=1), Stats(accepted=2))


def test_a_forgotten_client_sends_its_events_and_ends_its_thread(served):
    other = Client("threads", served.url)
    other.flush()
    before, count = set(threading.enumerate()), value(served, "model_predictions_total", "plain")
    pickle.loads(pickle.dumps(Client("plain", served.url))).prediction(1)
    gc.collect()
    eventually(lambda: set(threading.enumerate()) <= before)
    assert value(served, "model_predictions_total", "plain") == count + 1
    gc.collect()
    with other:
        other.outcome(1, "late")
    assert other.stats == Stats(accepted=1)


@pytest.mark.parametrize("url", ["ftp://localhost", "http://", "http://localhost:port", "http://a:secret@localhost"])
def test_a_wrong_url_is_refused_at_once(url):
    with pytest.raises(UserError, match="URL") as refusal:
        Client("m", url)
    assert "secret" not in str(refusal.value)


def test_imports_stay_light():
    script = """if True:
        import sys
        before = set(sys.modules)
        import monitor.errors
        assert "monitor.client.calls" not in sys.modules
        from monitor import Client
        print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
    """
    assert set(python(script).stdout.split()) - {"typing_extensions", "__mp_main__"} == {"monitor", "msgspec"}

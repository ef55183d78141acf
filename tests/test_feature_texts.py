from monitor.columns import concat, length, take
from monitor.decode.features import feature_texts
from tests.support.rig import Rig


def test_a_stored_pair_gives_back_its_features_as_they_were_sent(tmp_path):
    rig = Rig(tmp_path, task="regression", features=["city"])
    sent = ["Zürich", " Oslo ", 3.5, None, "n/a", "x" * 300, ["a"]]
    for number, city in enumerate(sent):
        rig.send({"id": number, "prediction": 1, "city": city})
    rig.send(*({"id": number, "outcome": 2} for number in range(len(sent))))
    rig.restart()
    rig.scrape()

    with rig.model.stream.opened(rig.now) as opened:
        pairs = concat(opened.ledger.pairs.after(0))
        each = [take(pairs, slice(row, row + 1)) for row in range(length(pairs))]
        found = [feature_texts(pair, "city", opened.ledger.segment_names(int(pair["event"][0])))[0] for pair in each]
    assert found == ["Zürich", "Oslo", 3.5, None, None, "x" * 256, "['a']"]
    assert feature_texts(each[0], "city", {}) == [None]

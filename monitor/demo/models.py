"""Two river models that learn online from data sets that ship with river, and the faults that befall them.

Each fault changes what the model is given when it predicts, not when it learns. So it cannot learn its way out.
"""

import random
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable
from typing import Any

from river import compose, datasets, linear_model, optim, preprocessing

from monitor.client.calls import Client
from monitor.config.values import DAY

Features = dict[str, Any]

OUTCOME_SECONDS = 2.0
HISTORY_DAYS = 21
REQUESTS_A_DAY = 400


class LiveModel(ABC):
    name: str
    fault: str

    def __init__(self, learner: Any, examples: Iterable[Any]) -> None:
        self._learner = learner
        self._examples = list(examples)
        self._random = random.Random(0)
        self._awaiting: deque[tuple[float, Any, Features, Any]] = deque()
        for features, truth in self._random.choices(self._examples, k=4000):
            learner.learn_one(features, truth)

    def backfill(self, client: Client, until: float) -> None:
        """Logs its past weeks. With less than one, the default alerts know only a gross fault."""
        events = []
        for age in range(HISTORY_DAYS * REQUESTS_A_DAY, 0, -1):
            features, truth = self._random.choice(self._examples)
            pair = {"prediction": self.predict(features), "outcome": self.outcome(truth)}
            events.append(pair | self.logged(features) | {"timestamp": until - age * DAY / REQUESTS_A_DAY})
            self._learner.learn_one(features, truth)
        client.log_many(events)
        client.flush()

    def serve(self, client: Client, requests: int, now: float, faulty: bool) -> None:
        for features, truth in self._random.choices(self._examples, k=requests):
            inputs = self.spoil(features) if faulty else features
            id = client.prediction(self.predict(inputs), **self.logged(inputs))
            self._awaiting.append((now + OUTCOME_SECONDS, id, features, truth))
        while self._awaiting and self._awaiting[0][0] <= now:
            _, id, features, truth = self._awaiting.popleft()
            client.outcome(self.outcome(truth), id)
            self._learner.learn_one(features, truth)

    @abstractmethod
    def predict(self, features: Features) -> float: ...

    @abstractmethod
    def spoil(self, features: Features) -> Features: ...

    @abstractmethod
    def logged(self, features: Features) -> Features:
        """The segment fields and features that go with a prediction."""

    def outcome(self, truth: Any) -> Any:
        return truth


class ChickWeight(LiveModel):
    name = "chick_weight"
    fault = "the age of chicks on diet 3 now comes in weeks, not days"

    def __init__(self) -> None:
        learner = linear_model.LinearRegression(optim.SGD(0.002), intercept_lr=0.002)
        examples = (({"time": row["time"], "diet": row["diet"]}, grams) for row, grams in datasets.ChickWeights())
        super().__init__(compose.Pipeline(self._growth, preprocessing.StandardScaler(), learner), examples)

    @staticmethod
    def _growth(features: Features) -> Features:
        """A growth curve for each diet."""
        return {f"diet {diet}": features["time"] ** 1.3 * (features["diet"] == diet) for diet in (1, 2, 3, 4)}

    def predict(self, features: Features) -> float:
        return float(self._learner.predict_one(features))

    def spoil(self, features: Features) -> Features:
        return features | {"time": features["time"] / 7} if features["diet"] == 3 else features

    def logged(self, features: Features) -> Features:
        return {"diet": features["diet"], "age": features["time"]}


class Phishing(LiveModel):
    name = "phishing"
    fault = "the page scanner has failed, and gives 1 for every form handler"

    def __init__(self) -> None:
        super().__init__(preprocessing.StandardScaler() | linear_model.LogisticRegression(), datasets.Phishing())

    def predict(self, features: Features) -> float:
        return float(self._learner.predict_proba_one(features)[True])

    def spoil(self, features: Features) -> Features:
        return features | {"empty_server_form_handler": 1.0}

    def logged(self, features: Features) -> Features:
        return {
            "address": "ip" if features["ip_in_url"] else "name",
            "form_handler": features["empty_server_form_handler"],
            "popup_window": features["popup_window"],
            "https": features["https"],
        }

    def outcome(self, truth: Any) -> Any:
        return "phishing" if truth else "genuine"

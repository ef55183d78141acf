"""Every metric by another library: `ORACLES[task][name]` is `f(outcomes, predictions, weights)`."""

import contextlib
import io
from functools import partial

import numpy as np
from pycocotools import mask as coco
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from river.metrics import SMAPE
from scipy.special import huber
from sklearn import metrics as sk
from sklearn.preprocessing import KBinsDiscretizer

from tests.tasks.samples import CLASSES, ITEMS, LEVELS, naive, spread

K = 5
SEEN = [name for name in CLASSES if name != "never"]


def on(prepare, function, keep=None, **options):
    """A scikit-learn function on prepared pairs, or on those that `keep` chooses."""

    def oracle(y, p, w):
        y, p = prepare(y, p)
        kept = keep(y, p) if keep else slice(None)
        return function(y[kept], p[kept], sample_weight=np.array(w)[kept], **options)

    return oracle


def averaged(loss):
    return lambda y, p, sample_weight: np.average(loss(y, p), weights=sample_weight)


def at(level):
    return lambda y, p: (np.array(y), np.array([one[str(level)] for one in p]))


def adjusted_r2(y, p, sample_weight):
    return 1 - (1 - sk.r2_score(y, p, sample_weight=sample_weight)) * (len(y) - 1) / (len(y) - 3 - 1)


def smape(y, p, sample_weight):
    metric = SMAPE()
    for pair in zip(y, p, sample_weight, strict=True):
        metric.update(*pair)
    return metric.get() / 100


def against_naive(function):
    return lambda y, p, **weights: function(y, p, **weights) / function(y, naive(p), **weights)


def nonzero(y, _):
    return y != 0


median = partial(on, at(0.5))
REGRESSION = {
    "max_error": median(lambda y, p, sample_weight: sk.max_error(y, p)),
    "mae": median(sk.mean_absolute_error),
    "mse": median(sk.mean_squared_error),
    "rmse": median(sk.root_mean_squared_error),
    "rmsle": median(sk.root_mean_squared_log_error, keep=lambda y, _: y > -1),
    "mape": median(sk.mean_absolute_percentage_error, keep=nonzero),
    "smape": median(smape),
    "mpe": median(averaged(lambda y, p: 1 - p / y), keep=nonzero),
    "wape": lambda y, p, w: REGRESSION["mae"](y, p, w) / np.average(np.abs(y), weights=w),
    "bias": median(averaged(np.subtract)),
    "r2": median(sk.r2_score),
    "adjusted_r2": median(adjusted_r2),
    "huber": median(averaged(lambda y, p: huber(0.7, y - p))),
    "relative_mae": median(against_naive(sk.mean_absolute_error)),
    "relative_rmse": median(against_naive(sk.root_mean_squared_error)),
    "mase": median(averaged(lambda y, p: np.abs(y - p) / spread(p))),
    "relative_bias": lambda y, p, w: REGRESSION["bias"](y, p, w) / np.average(np.abs(y), weights=w),
    "pinball": lambda *data: np.mean([on(at(level), sk.mean_pinball_loss, alpha=level)(*data) for level in LEVELS]),
    "coverage": lambda y, p, w: np.average([b["0.25"] <= a <= b["0.75"] for a, b in zip(y, p, strict=True)], weights=w),
}


def cells(y, p, sample_weight, labels):
    matrix = sk.confusion_matrix(y, p, sample_weight=sample_weight, labels=labels)
    return {(str(labels[row]), str(labels[column])): matrix[row, column] for row, column in np.argwhere(matrix)}


def calibration_error(y, p, sample_weight):
    bins = KBinsDiscretizer(10, encode="ordinal", strategy="uniform").fit([[0], [1]]).transform(p[:, None]).ravel()
    return sum(abs(np.dot(y - p, sample_weight * (bins == one))) for one in set(bins)) / sample_weight.sum()


def best_threshold(y, p, sample_weight):
    precision, recall, thresholds = sk.precision_recall_curve(y, p, sample_weight=sample_weight)
    return thresholds[np.argmax((precision * recall / (precision + recall + 1e-300))[:-1].round(11))]


scored = partial(on, lambda y, p: (np.array(y), np.array(p)))
decided = partial(on, lambda y, p: (np.array(y), (np.array(p) >= 0.5).astype(int)))
BINARY = {
    "accuracy": decided(sk.accuracy_score),
    "error_rate": decided(sk.zero_one_loss),
    "precision": decided(sk.precision_score),
    "recall": decided(sk.recall_score),
    "specificity": decided(sk.recall_score, pos_label=0),
    "false_omission_rate": lambda *data: 1 - decided(sk.precision_score, pos_label=0)(*data),
    "f1": decided(sk.f1_score),
    "fbeta": decided(sk.fbeta_score, beta=2),
    "mcc": decided(sk.matthews_corrcoef),
    "kappa": decided(sk.cohen_kappa_score),
    "confusion": decided(cells, labels=[0, 1]),
    "log_loss": scored(sk.log_loss),
    "auc": scored(sk.roc_auc_score),
    "gini": lambda *data: 2 * BINARY["auc"](*data) - 1,
    "average_precision": scored(sk.average_precision_score),
    "brier": scored(sk.brier_score_loss),
    "ece": scored(calibration_error),
    "best_threshold": scored(best_threshold),
}


def by_class(prepared):
    def each(y, p, sample_weight, function):
        values = function(y, p, sample_weight=sample_weight, average=None)
        return {(name,): value for name, value in zip(SEEN, values, strict=True)}

    oracles = {}
    for name, function in ("precision", sk.precision_score), ("recall", sk.recall_score), ("f1", sk.f1_score):
        oracles |= {f"{way}_{name}": prepared(function, average=way) for way in ("macro", "weighted", "micro")}
        oracles[f"class_{name}"] = prepared(partial(each, function=function))
    return oracles


def one_against_one(y, p, sample_weight):
    """scikit-learn's own "ovo" takes no weights."""
    pairs = [(a, (y == SEEN[a]) | (y == b)) for a in range(len(SEEN)) for b in SEEN if b != SEEN[a]]
    return np.mean([sk.roc_auc_score(y[on] == SEEN[a], p[on, a], sample_weight=sample_weight[on]) for a, on in pairs])


chosen = partial(on, lambda y, p: (np.array(y), np.array(CLASSES)[np.argmax(p, axis=1)]))
chances = partial(on, lambda y, p: (np.array(y), np.delete(p, CLASSES.index("never"), axis=1)))
MULTICLASS = by_class(chosen) | {
    "accuracy": chosen(sk.accuracy_score),
    "error_rate": chosen(sk.zero_one_loss),
    "mcc": chosen(sk.matthews_corrcoef),
    "kappa": chosen(sk.cohen_kappa_score),
    "linear_kappa": chosen(sk.cohen_kappa_score, weights="linear", labels=CLASSES),
    "qwk": chosen(sk.cohen_kappa_score, weights="quadratic", labels=CLASSES),
    "confusion": chosen(cells, labels=CLASSES),
    "log_loss": chances(sk.log_loss),
    "auc": chances(sk.roc_auc_score, multi_class="ovr"),
    "weighted_auc": chances(sk.roc_auc_score, multi_class="ovr", average="weighted"),
    "pairwise_auc": chances(one_against_one),
    "average_precision": chances(sk.average_precision_score),
    "weighted_average_precision": chances(sk.average_precision_score, average="weighted"),
}


def indicators(y, p):
    predicted = [[one.get(name, 0) >= 0.4 for name in SEEN] for one in p]
    return np.array([[name in one for name in SEEN] for one in y]), np.array(predicted)


labelled = partial(on, indicators)
MULTILABEL = by_class(labelled) | {"mean_f1": labelled(sk.f1_score, average="samples", zero_division=1)}


def grades_and_scores(y, p):
    """Over all items. The first in a list scores 0, the next −1, and one that is not listed −99."""
    grades = [[one.get(str(item), 0) for item in range(ITEMS)] for one in y]
    return np.array(grades), np.array([[-one.index(i) if i in one else -99 for i in range(ITEMS)] for one in p])


def top(function, k=K, **options):
    return lambda y, p, sample_weight: function(y > 0, p > -k, sample_weight=sample_weight, **options)


def each_row(score):
    return averaged(lambda y, p: [score(grades > 0, scores) for grades, scores in zip(y, p, strict=True)])


def average_precision_at_k(relevant, scores):
    hits = relevant[scores > -K]
    return hits.any() and sk.average_precision_score(hits, scores[scores > -K]) * hits.sum() / min(K, relevant.sum())


def reciprocal_rank(relevant, scores):
    best = scores[relevant].max()
    return best > -99 and sk.label_ranking_average_precision_score([scores == best], [scores])


listed = partial(on, grades_and_scores)
if_relevant = partial(listed, keep=lambda y, _: y.any(axis=1))
RANKING = {
    "map_at_k": if_relevant(each_row(average_precision_at_k)),
    "ndcg_at_k": if_relevant(sk.ndcg_score, k=K),
    "precision_at_k": listed(top(sk.precision_score, average="samples")),
    "recall_at_k": if_relevant(top(sk.recall_score, average="samples")),
    "hit_rate_at_k": listed(each_row(lambda relevant, scores: relevant[scores > -K].any())),
    "mrr": if_relevant(each_row(reciprocal_rank)),
    "mean_f1": listed(top(sk.f1_score, k=99, average="samples")),
}


def coco_evaluation(y, p):
    """mAP, then mAP at IoU 0.5."""

    def annotations(images):
        boxes = [box | {"image_id": image} for image, boxes in enumerate(images) for box in boxes]
        return [{"id": n, "category_id": box["class"], "area": 1, "iscrowd": 0} | box for n, box in enumerate(boxes, 1)]

    with contextlib.redirect_stdout(io.StringIO()):
        halves = COCO(), COCO()
        for half, images in zip(halves, (y, p), strict=True):
            half.dataset = {"images": [{"id": n} for n in range(len(y))], "annotations": annotations(images)}
            half.dataset["categories"] = [{"id": n} for n in range(10)]
            half.createIndex()
        evaluation = COCOeval(*halves, "bbox")
        evaluation.params.areaRng, evaluation.params.maxDets = [[0, 1e10]], [100]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"]
    return [some[some > -1].mean() for some in (precision, precision[0])]


def on_pixels(function):
    def oracle(y, p, w):
        y, p = ([sum(int(name) * coco.decode(m).ravel() for name, m in one.items()) for one in half] for half in (y, p))
        weights = np.repeat(w, [len(image) for image in y])
        return function(np.concatenate(y), np.concatenate(p), sample_weight=weights, average="macro")

    return oracle


ORACLES = {
    "regression": REGRESSION,
    "binary": BINARY,
    "multiclass": MULTICLASS,
    "multilabel": MULTILABEL,
    "ranking": RANKING,
    "detection": {"map": lambda y, p, _: coco_evaluation(y, p)[0], "map_50": lambda y, p, _: coco_evaluation(y, p)[1]},
    "segmentation": {"mean_iou": on_pixels(sk.jaccard_score), "dice": on_pixels(sk.f1_score)},
}
PARAMETERS = {"adjusted_r2": {"features": 3}, "huber": {"delta": 0.7}, "coverage": {"level": 0.5}, "fbeta": {"beta": 2}}
PARAMETERS |= {name: {"k": K} for name in RANKING if name.endswith("_at_k")}

import threading

import cv2
import numpy as np
import py_sod_metrics
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from sodedge import Detector, SodEdgeError
from sodedge.evaluate.maps import detector_maps
from sodedge.evaluate.report import plot_curves, write_report
from sodedge.evaluate.scores import METRICS
from sodedge.evaluate.scoring import score_dataset


def write_set(folder, truths):
    for index, truth in enumerate(truths):
        for kind in ("images", "masks"):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(truth).save(folder / kind / f"{index:02}.png")


def score(folder, maps, truths, **options):
    write_set(folder, truths)
    return score_dataset(folder, lambda pair: maps[int(pair.name)], **options)


def scenes(count, seed=0):
    """Discs of many sizes, and faint, noisy maps of them."""
    random = np.random.default_rng(seed)
    maps, truths = [], []
    for _ in range(count):
        truth = np.zeros(random.integers(30, 50, 2), np.uint8)
        cv2.circle(truth, random.integers(8, 22, 2).tolist(), int(random.integers(3, 14)), 255, -1)
        noisy = truth * random.uniform(0.1, 0.4) + random.uniform(20, 120, truth.shape)
        maps.append(noisy.astype(np.uint8))
        truths.append(truth)
    return maps, truths


@pytest.mark.filterwarnings("ignore:This class will be removed")
@pytest.mark.parametrize("stretch", [False, True])
def test_equals_the_library_run_in_its_usual_way(tmp_path, stretch):
    maps, truths = scenes(9)
    expected = {}
    for name in ("MAE", "Smeasure", "Fmeasure", "Emeasure", "WeightedFmeasure"):
        metric = getattr(py_sod_metrics, name)()
        for saliency, truth in zip(maps, truths, strict=True):
            if stretch:
                metric.step(saliency, truth)
            else:
                metric.step(saliency / 255, truth > 0, normalize=False)
        expected |= metric.get_results()
    p, r = expected["pr"]["p"], expected["pr"]["r"]
    figures = {
        "mae": expected["mae"],
        "s_measure": expected["sm"],
        "max_f": expected["fm"]["curve"].max(),
        "max_f_of_mean_pr": (1.3 * p * r / (0.3 * p + r + 1e-30)).max(),
        "mean_f": expected["fm"]["curve"].mean(),
        "adaptive_f": expected["fm"]["adp"],
        "weighted_f": expected["wfm"],
        "max_e": expected["em"]["curve"].max(),
        "mean_e": expected["em"]["curve"].mean(),
        "adaptive_e": expected["em"]["adp"],
    }
    scores = score(tmp_path, maps, truths, stretch=stretch, threads=3)
    assert {name: getattr(scores, name) for name in figures} == pytest.approx(figures, abs=1e-12)
    assert (scores.count, scores.stretch) == (9, stretch)
    assert scores.max_f != pytest.approx(scores.max_f_of_mean_pr, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_auc_equals_scikit_learn(tmp_path, seed):
    (saliency,), (truth,) = scenes(1, seed)
    saliency[::3] = 255
    expected = roc_auc_score(truth.ravel() > 0, saliency.ravel())
    assert score(tmp_path, [saliency], [truth]).auc == pytest.approx(expected)


def test_curves_are_indexed_by_threshold(tmp_path):
    _, (truth,) = scenes(1)
    scores = score(tmp_path, [np.where(truth, 200, 50).astype(np.uint8)], [truth])
    assert np.flatnonzero(np.array(scores.curves["f"]) == 1).tolist() == list(range(51, 201))
    assert np.argmax(scores.curves["e"]) == 51
    assert scores.curves["false_positive_rate"][50:52] == [1, 0]
    assert min(plot_curves(scores).axes[0].lines[0].get_ydata()) > 0


def test_quick_scores(tmp_path):
    full, quick = (score(tmp_path, *scenes(3), full=full) for full in (True, False))
    assert (quick.s_measure, quick.mae) == (full.s_measure, full.mae)
    assert {name for name in METRICS if getattr(quick, name) is not None} == {"mae", "s_measure"}
    with pytest.raises(SodEdgeError, match="full=True"):
        write_report(quick, tmp_path)


@pytest.mark.parametrize("stretch", [False, True])
def test_every_figure_is_finite_on_odd_masks(tmp_path, stretch):
    random = np.random.default_rng(0)
    for _ in range(60):
        shape = random.integers(1, 5, 2)
        truth = (random.random(shape) < random.choice([0, 0.2, 0.8, 1])) * np.uint8(255)
        saliency = random.choice(np.uint8([0, 90, 255]), shape)
        scores = score(tmp_path, [saliency], [truth], stretch=stretch)
        assert (scores.auc is None) == (truth.min() == truth.max())
        # The published E divides by the pixel count less one, so two pixels can score 2.
        assert all(0 <= (getattr(scores, name) or 0) <= 2 for name in METRICS), scores


def test_object_on_the_last_row_scores_one(tmp_path):
    truth = np.zeros((20, 20), np.uint8)
    truth[-1, 5:15] = 255
    assert score(tmp_path, [truth], [truth]).s_measure == pytest.approx(1)


def test_empty_masks_count_but_stay_out_of_the_roc(tmp_path):
    (_, (truth,)), empty = scenes(1), np.zeros((9, 9), np.uint8)
    scores = score(tmp_path / "mixed", [truth, empty], [truth, empty])
    assert (scores.count, scores.mae, scores.auc, scores.max_f) == (2, 0, 1, 0.5)
    write_report(score(tmp_path / "empty", [empty], [empty]), tmp_path / "out")
    assert '"auc": null' in (tmp_path / "out" / "scores.json").read_text()


def test_predict_runs_in_order_on_this_thread_and_may_reuse_its_buffer(tmp_path):
    write_set(tmp_path, [np.zeros((64, 64), np.uint8)] * 12)
    buffer, calls = np.zeros((64, 64), np.uint8), []

    def predict(pair):
        calls.append((pair.name, threading.current_thread()))
        buffer[:] = int(pair.name)
        return buffer

    scores = score_dataset(tmp_path, predict, limit=4, threads=4)
    assert calls == [(name, threading.current_thread()) for name in ("00", "03", "06", "09")]
    assert scores.mae == pytest.approx(4.5 / 255)
    assert score_dataset(tmp_path, predict, limit=99, full=False).count == 12


@pytest.mark.parametrize("wrong", [np.zeros((4, 4)), np.zeros((4, 4, 3), np.uint8), None])
def test_a_map_of_the_wrong_kind_is_refused(tmp_path, wrong):
    with pytest.raises(SodEdgeError, match="expected a uint8 map"):
        score(tmp_path, [wrong], scenes(1)[1])


@pytest.mark.parametrize("option", ["limit", "threads"])
def test_a_count_of_zero_is_refused(tmp_path, option):
    with pytest.raises(SodEdgeError, match=option):
        score(tmp_path, *scenes(1), **{option: 0})


def test_a_scaled_mask_is_scored_and_a_turned_one_is_not(tmp_path):
    write_set(tmp_path, [np.zeros((40, 60), np.uint8)] * 2)
    Image.new("L", (30, 20)).save(tmp_path / "masks" / "00.png")
    Image.new("L", (40, 60)).save(tmp_path / "masks" / "01.png")
    scores = score_dataset(tmp_path, detector_maps(Detector("rbd")), full=False)
    assert scores.count == 1
    assert "40×60 but its photo, upright, is 60×40" in scores.failures["01"]

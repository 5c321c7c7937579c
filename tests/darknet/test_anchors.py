import numpy as np
import pytest

from shipbench.baselines.anchors import best_ious, cluster_anchors
from shipbench.baselines.darknet.stock import TINY_ANCHORS
from shipbench.baselines.errors import ModelError


def mean_iou(sizes, anchors):
    return best_ious(sizes, anchors).mean()


def test_mean_iou_takes_each_box_with_its_best_anchor():
    sizes = np.array([[10, 10], [20, 10], [40, 80]])
    assert mean_iou(sizes, ((10, 10), (40, 40))) == pytest.approx((1 + 0.5 + 0.5) / 3)


def test_planted_clusters_are_found_smallest_first_even_a_rare_one():
    planted = np.array([[8, 20], [40, 12], [150, 200]])
    sizes = planted.repeat([900, 500, 10], axis=0) * np.random.default_rng(1).lognormal(0, 0.03, (1410, 2))
    assert np.array(cluster_anchors(sizes, 3)) == pytest.approx(planted, rel=0.03)


def test_half_a_million_boxes_give_the_same_anchors_in_any_order_and_beat_the_stock_ones():
    sizes = np.random.default_rng(2).lognormal(3, 0.6, (500_000, 2))
    anchors = cluster_anchors(sizes, 6)
    assert anchors == cluster_anchors(sizes[::-1], 6)
    assert mean_iou(sizes, anchors) > mean_iou(sizes, TINY_ANCHORS)


@pytest.mark.parametrize("distinct", [[[10, 20]], [[10, 20], [64, 32]]])
def test_fewer_distinct_boxes_than_anchors_are_fitted_exactly_by_distinct_anchors(distinct):
    sizes = np.array(distinct * 50)
    anchors = cluster_anchors(sizes, 9)
    assert len(set(anchors)) == 9
    assert mean_iou(sizes, anchors) == 1


@pytest.mark.parametrize("sizes", [np.empty((0, 2)), np.array([[0, 5], [np.nan, 3]])])
def test_no_usable_box_is_refused(sizes):
    with pytest.raises(ModelError, match="at least one box"):
        cluster_anchors(sizes, 6)

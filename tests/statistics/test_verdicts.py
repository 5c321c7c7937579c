import re
from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError
from scipy import stats

from shipbench.analysis.gains import Gain
from shipbench.analysis.rows import Rows
from shipbench.analysis.verdicts import judge, verdicts
from shipbench.datasets.dataset import Detections
from shipbench.evaluation.matching import match
from shipbench.records.schema import AnchorFit, AnchorStudy, Data, Entry, Hardware, Manifest, Model, RunRecord, Timing
from shipbench.statistics.decisions import Hypothesis
from shipbench.statistics.evidence import Evidence
from shipbench.statistics.intervals import Estimate, Noise
from shipbench.studies.claims import Claim, GainClaim
from shipbench.studies.recipe import Recipe
from shipbench.studies.schema import Study

SKILLS = {"base": -1, "twin": -1, "ours": 1}  # a gain of about 25 points of AP50
GPU = {"kind": "cuda", "name": "RTX 2080Ti"}
SMALLER, NONE = "smaller than claimed", "not tested"


def gain(size=None, row="ours", baseline="base", metric="AP50", **more):
    return {"kind": "gain", "row": row, "baseline": baseline, "metric": metric, "gain": size, **more}


def speed(row="base", baseline="ours", hardware=GPU, **more):
    return {"kind": "speed", "row": row, "baseline": baseline, "hardware": hardware, **more}


@dataclass
class Bench:
    """A finished study of three rows. The dictionaries hold changes; those to runs are by key, such as "ours0"."""

    tables: dict
    groups: dict
    samples: list
    seeds: int = 3
    study: dict = field(default_factory=dict)
    data: dict = field(default_factory=dict)
    entries: dict = field(default_factory=dict)
    records: dict = field(default_factory=dict)
    timings: dict = field(default_factory=dict)
    anchors: AnchorStudy | None = None

    def judge(self, *claims):
        claims = [{"text": "A claim.", **claim} for claim in claims]
        about = {"name": "s", "paper": "A paper", "paper_data": "ssdd", "rows": list(SKILLS), "claims": claims}
        data = {"name": "ssdd", "label_set": "official", "simulated": False, "policy": "default", "fingerprint": "f"}
        data |= {"counts": {"test": 232}, "dropped": 0, "subsets": {}, "groups": self.groups, "paths": {}}
        entries = [
            Entry(
                **{"row": row, "seed": seed, "key": f"{row}{seed}", "status": "done"}
                | self.entries.get(f"{row}{seed}", {})
            )
            for row in self.tables
            for seed in range(self.seeds)
        ]
        manifest = Manifest(
            study=Study(**about | self.study),
            profile="cpu",
            images=8000,
            detections=100,
            data=Data(**data | self.data, audit={}, audit_summary=()),
            entries=entries,
            anchors=self.anchors,
        )
        done = [entry for entry in entries if entry.status == "done"]
        runs = {row: [self.tables[row][entry.seed] for entry in done if entry.row == row] for row in self.tables}
        evidence = Evidence(runs, self.groups, {"near": list(self.groups)[:120]}, resamples=200)
        records, timings = ({entry.key: make(entry) for entry in done} for make in (self.record, self.timing))
        return verdicts(Rows(manifest, records, timings), evidence)

    def one(self, claim):
        return self.judge(claim)[0]

    def record(self, entry):
        record = {"key": entry.key, "seed": entry.seed, "dataset": "ssdd", "label_set": "official", "simulated": False}
        record |= {"split": "f", "start": "scratch", "recipe": Recipe(images=8000, size=320, precision="bf16")}
        record |= {
            "model": Model(factory="a:b", options={}, classes=["ship"]),
            "params": 5e6 + 3.414e6 * (entry.row == "ours"),
        }
        return RunRecord(**record | self.records.get(entry.key, {}))

    def timing(self, entry):
        median = 10 + 10 * (entry.row == "ours")
        timing = {"hardware": Hardware(kind="cuda", name="NVIDIA GeForce RTX 2080 Ti", threads=2), "runtime": "torch"}
        timing |= {"precision": "fp32", "size": 320, "fps": 1000 / median}
        rounds = (median * np.linspace(0.95, 1.05, 11)).tolist()
        timing |= {"milliseconds": rounds, "rounds": rounds, "engine": "cuda-graphs", "timing_pass": "p"}
        return Timing(**timing | self.timings.get(entry.key, {}))


@pytest.fixture
def bench(world):
    test_set = world(0)
    return Bench(
        {row: test_set.seeds(skill, 3, noise=0.02) for row, skill in SKILLS.items()}, test_set.groups, test_set.samples
    )


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        (gain(25), "supported"),
        (gain(1), "supported"),
        (gain(40), SMALLER),
        (gain(), "supported"),
        (gain(25, metric="VOC_AP50"), "supported"),
        (gain(subset="near"), "supported"),
        (gain(subset="ship"), "supported"),
        (gain(5, "base", "ours"), "contradicted"),
        (gain(0.3, "twin"), "open"),
        (gain(10, "twin"), SMALLER),
        (gain(5, subset="far"), NONE),
        (gain(5, metric="APl"), NONE),
        ({"kind": "best", "row": "ours", "metric": "recall"}, "supported"),
        ({"kind": "best", "row": "twin", "metric": "AP"}, "contradicted"),
        ({"kind": "best", "row": "twin", "metric": "AP", "rivals": ["base"]}, "open"),
        ({"kind": "quoted", "row": "ours", "metric": "AP50", "source": "ARPN", "figure": 10}, NONE),
        ({"kind": "transfer", "baseline": "base", "metric": "AP50"}, NONE),
        ({"kind": "anchors", "anchors": "clustered 9", "baseline": "stock 6"}, NONE),
        ({"kind": "untestable", "reason": "The data are private."}, NONE),
        ({"kind": "params", "row": "ours", "millions": 8.42}, "matches"),
        ({"kind": "params", "row": "ours", "millions": 8, "baseline": "base"}, "differs"),
        ({"kind": "params", "row": "base", "millions": 5, "classes": 80}, NONE),
        (speed(ratio=2), "supported"),
        (speed(ratio=4.7), SMALLER),
        (speed("ours", "base"), "contradicted"),
        (speed("twin", "base"), "open"),
        (speed(baseline=None, fps=100), "supported"),
        (speed(baseline=None, fps=150), SMALLER),
        (speed(baseline=None, fps=100, hardware={"kind": "cuda", "name": "Jetson TX2"}), NONE),
    ],
)
def test_outcomes(bench, claim, expected):
    assert bench.one(claim).outcome == expected


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"seeds": 1}, "One seed"),
        ({"data": {"simulated": True}}, "simulated"),
        ({"entries": {"ours2": {"status": "failed"}}}, "failed"),
        ({"entries": {"ours2": {"status": "pending"}}}, "not finished"),
        ({"entries": {f"ours{seed}": {"status": "failed"} for seed in range(3)}}, "ours failed"),
        ({"records": {"ours0": {"start": "imagenet"}}}, "started differently"),
        ({"records": {"ours0": {"start": "external", "recipe": None}}}, "elsewhere"),
        ({"records": {"ours0": {"recipe": Recipe(precision="fp32")}}}, "fp32 and bf16"),
        ({"records": {"ours0": {"recipe": Recipe(precision="bf16", images=99_000)}}}, "numbers of training images"),
    ],
)
def test_an_unfair_comparison_gets_no_verdict_however_large_the_gain(bench, changes, reason):
    vars(bench).update(changes)
    verdict = bench.one(gain(25))
    assert verdict.outcome == NONE
    assert reason in verdict.reason


def test_a_row_that_was_left_out_gives_no_verdict_of_any_kind(bench):
    del bench.tables["ours"]
    others = [{"kind": "params", "row": "ours", "millions": 8}, {"kind": "best", "row": "ours", "metric": "AP"}]
    assert {verdict.reason for verdict in bench.judge(gain(), speed(), *others)} == {"ours was not trained."}


@pytest.mark.parametrize("changes", [{"data": {"name": "hrsid"}}, {"study": {"paper_data": None}}])
def test_a_verdict_on_another_dataset_says_so(bench, changes):
    vars(bench).update(changes)
    verdict = bench.one(gain(25))
    assert (verdict.outcome, verdict.size) == ("supported", "not comparable")
    assert "and this is" in verdict.scope


def test_a_verdict_states_what_it_holds_for(bench):
    verdict = bench.one(gain(25))
    assert verdict.claimed == "+25 points"
    assert verdict.scope == (
        "On ssdd, official labels, default split (232 test images), with the cpu profile: "
        "8,000 training images at 320 px, from scratch, in bf16."
    )


def test_every_declared_gain_counts_in_the_correction_and_the_order_is_kept(bench):
    alone = bench.one(gain(metric="AP"))
    found = bench.judge(gain(subset="far"), speed("twin", "base"), gain(metric="AP"), gain(row="twin"))
    assert found[2].p == pytest.approx(4 * alone.p, rel=1e-9, abs=0)
    assert [verdict.claim.kind for verdict in found] == ["gain", "speed", "gain", "gain"]


def test_no_row_is_shown_best_while_a_rival_is_left_out(bench):
    bench.entries = {"twin0": {"status": "failed"}}
    best, worst = bench.judge(*({"kind": "best", "row": row, "metric": "AP50"} for row in ("ours", "base")))
    assert (best.outcome, worst.outcome) == (NONE, "contradicted")
    assert "twin" in best.reason


def test_a_transfer_claim_finds_the_same_network_with_the_other_start(bench):
    claim = {"kind": "transfer", "baseline": "base", "metric": "AP50"}
    bench.records = {f"ours{seed}": {"start": "transfer"} for seed in range(3)}
    assert bench.one(claim).outcome == "supported"
    for changes in bench.records.values():
        changes["model"] = Model(factory="other:network", options={}, classes=["ship"])
    assert bench.one(claim).outcome == NONE


def test_an_anchor_gain_on_one_box_an_image_is_a_paired_t_test(bench):
    stock, nine = np.random.default_rng(0).normal([[0.6], [0.65]], 0.03, (2, 40))
    fits = [
        AnchorFit(name=name, anchors=(), mean_iou=0, ious=ious.tolist()) for name, ious in (("6", stock), ("9", nine))
    ]
    bench.anchors = AnchorStudy(fits=fits, train_sizes=(), images=[f"image {n}" for n in range(40)])
    verdict = bench.one({"kind": "anchors", "anchors": "9", "baseline": "6", "gain": 5.1})
    assert (verdict.gain.interval.low, verdict.gain.interval.high) == pytest.approx(
        stats.ttest_rel(nine, stock).confidence_interval()
    )
    assert verdict.outcome == "supported"


def test_speed_on_another_kind_of_hardware_is_shown_as_a_ratio_and_not_judged(bench):
    verdict = bench.one(speed(ratio=2, hardware={"kind": "cpu", "name": "Xeon"}))
    assert verdict.outcome == NONE
    assert verdict.measured.startswith("2.00 (1.81 to 2.2")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"engine": "eager"}, "different engines"),
        ({"timing_pass": "later"}, "one pass"),
        ({"disturbed": True}, "too busy"),
        ({"precision": "bf16"}, "different precisions"),
        ({"timing_pass": None, "rounds": ()}, "earlier shipbench"),
    ],
)
def test_rows_that_were_not_timed_side_by_side_have_no_ratio(bench, changes, reason):
    bench.timings = {f"ours{seed}": changes for seed in range(3)}
    verdict = bench.one(speed(ratio=2))
    assert (verdict.outcome, verdict.measured) == (NONE, "100.0 against 50.0 FPS")
    assert reason in verdict.reason


def test_rows_on_different_engines_are_compared_in_plain_pytorch(bench):
    plain = {"base": {"eager_rounds": [40] * 11}, "ours": {"engine": "eager", "eager_rounds": [20] * 11}}
    bench.timings = {f"{row}{seed}": changes for row, changes in plain.items() for seed in range(3)}
    verdict = bench.one(speed(ratio=2))
    assert (verdict.outcome, verdict.gain.interval.value) == ("contradicted", pytest.approx(0.5))
    assert "eager engine" in verdict.scope


def test_a_ratio_far_under_the_claim_is_supported_in_no_column(bench):
    verdict = bench.one(speed(ratio=4.7))
    assert (verdict.outcome, verdict.direction, verdict.size) == (SMALLER, SMALLER, "contradicted")
    assert "At most 2.2" in verdict.reason


def test_a_gap_inside_the_studys_margin_is_equivalent(bench):
    assert bench.one(gain(row="twin")).outcome == "open"
    bench.study = {"margin": 10}
    assert bench.one(gain(row="twin")).outcome == "equivalent"


def test_the_study_wide_correction_is_a_mark_and_leaves_the_verdict_alone(bench):
    high = bench.one(gain()).gain.interval.high
    close = gain(100 * high + 0.1)
    alone, among = bench.one(close), bench.judge(close, gain(), *[gain(row="twin")] * 5)
    assert (alone.outcome, alone.study_wide) == (SMALLER, True)
    assert [(one.outcome, one.study_wide) for one in among[:2]] == [(SMALLER, False), ("supported", True)]


def test_precision_that_is_only_a_stricter_threshold_is_named(bench):
    def rematched(table):
        found = table.detections
        return match(Detections(found.images, found.boxes, found.scores**3, found.labels), bench.samples, ["ship"])

    bench.tables["twin"] = [rematched(table) for table in bench.tables["base"]]
    verdict = bench.one(gain(row="twin", metric="precision"))
    assert verdict.outcome == "supported"
    assert "It depends on the threshold: at equal recall, the gap is 0.0" in verdict.reason
    assert "depends" not in bench.one(gain(metric="recall")).reason


POINTS = st.integers(-40, 40).map(lambda tenths: tenths / 10)
NUDGE = st.sampled_from([0, 1e-5, -1e-5, 0.004, -0.004, 0.03, -0.03])  # ends that round onto a claim or onto zero


@settings(max_examples=600, derandomize=True, deadline=None)
@given(
    low=POINTS,
    width=st.integers(1, 50),
    nudges=st.tuples(NUDGE, NUDGE),
    size=st.none() | st.sampled_from([0.1, 0.6, 1.0, 1.62, 2.4]),
    margin=st.sampled_from([0.5, 1.0, 2.0]),
)
def test_no_verdicts_words_disagree_with_the_interval_printed_beside_it(low, width, nudges, size, margin):
    low, high = low + nudges[0] + 1e-7, low + width / 10 + nudges[1] + 1e-7
    interval = Estimate((low + high) / 200, Noise((high - low) / 200 / stats.t.ppf(0.975, 99), 99))
    claim = GainClaim(text="A claim.", **gain(size))
    verdict = judge(claim, Gain(Hypothesis(size and size / 100, margin / 100), interval=interval))

    ends = re.search(r"\((\S+) to (\S+)\)", verdict.measured).groups()
    low, high = (float(end.replace("\N{MINUS SIGN}", "-")) for end in ends)
    small = min(margin, size or margin)
    meanings = {
        "supported": low > (size or 0) / 2 and high >= (size or 0),
        SMALLER: size and 0 <= high < size,
        "equivalent": -small < low <= 0 <= high < small,
        "contradicted": high < 0,
    }
    assert meanings[verdict.outcome] if verdict.outcome != "open" else not any(meanings.values())
    phrases = {
        "is a loss": high < 0,
        "is a gain": low > 0,
        "may be no gain": low <= 0,
        "lies above the claim": size and low > size,
        "holds the claim": size and low <= size <= high,
        "holds both zero and the claim": size and low <= 0 and size <= high,
        "may be under half": size and low <= size / 2,
    }
    assert all(is_true for phrase, is_true in phrases.items() if phrase in verdict.reason)
    assert f"No gain above {ends[1]} points." in verdict.reason
    assert verdict.direction != "supported" or (low > 0 and high >= (size or 0))
    assert (verdict.gain.hypothesis.p(interval) < 0.05) == (verdict.outcome != "open")


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        (gain(row="base"), "twice"),
        (gain(metric="mAP"), "AP50"),
        (gain(-1), "greater than 0"),
        (speed(baseline=None), "either"),
        (speed(fps=51), "either"),
        ({"kind": "params", "row": "ours"}, "millions"),
    ],
)
def test_a_claim_that_makes_no_sense_is_refused(claim, message):
    with pytest.raises(ValidationError, match=message):
        TypeAdapter(Claim).validate_python({"text": "A claim.", **claim})

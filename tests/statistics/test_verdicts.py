from dataclasses import dataclass, field

import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError
from scipy import stats

from shipbench.analysis.verdicts import verdicts
from shipbench.records.schema import AnchorFit, AnchorStudy, Data, Entry, Hardware, Manifest, Model, RunRecord, Timing
from shipbench.statistics.evidence import Evidence
from shipbench.studies.claims import Claim
from shipbench.studies.recipe import Recipe
from shipbench.studies.schema import Study

SKILLS = {"base": -1, "twin": -1, "ours": 1}  # a gain of about 25 points of AP50
GPU = {"kind": "cuda", "name": "RTX 2080Ti"}
NONE = ("not comparable", "not comparable")


def gain(size=None, row="ours", baseline="base", metric="AP50", **more):
    return {"kind": "gain", "row": row, "baseline": baseline, "metric": metric, "gain": size, **more}


def speed(row="base", baseline="ours", hardware=GPU, **more):
    return {"kind": "speed", "row": row, "baseline": baseline, "hardware": hardware, **more}


def outcomes(verdict):
    return verdict.direction.outcome, verdict.size.outcome


@dataclass
class Bench:
    """A finished study of three rows. The dictionaries hold changes; those to runs are by key, such as "ours0"."""

    tables: dict
    groups: dict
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
        return verdicts(manifest, records, timings, evidence)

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
        timing |= {"milliseconds": (median * np.linspace(0.95, 1.05, 11)).tolist()}
        return Timing(**timing | self.timings.get(entry.key, {}))


@pytest.fixture
def bench(world):
    test_set = world(0)
    return Bench({row: test_set.seeds(skill, 3, noise=0.02) for row, skill in SKILLS.items()}, test_set.groups)


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        (gain(25), ("supported", "supported")),
        (gain(1), ("supported", "supported")),
        (gain(40), ("supported", "contradicted")),
        (gain(), ("supported", "not comparable")),
        (gain(25, metric="VOC_AP50"), ("supported", "supported")),
        (gain(subset="near"), ("supported", "not comparable")),
        (gain(5, "base", "ours"), ("contradicted", "contradicted")),
        (gain(0.3, "twin"), ("inconclusive", "inconclusive")),
        (gain(10, "twin"), ("inconclusive", "contradicted")),
        (gain(5, subset="far"), NONE),
        (gain(5, metric="APl"), NONE),
        ({"kind": "best", "row": "ours", "metric": "recall"}, ("supported", "not comparable")),
        ({"kind": "best", "row": "twin", "metric": "AP"}, ("contradicted", "not comparable")),
        ({"kind": "best", "row": "twin", "metric": "AP", "rivals": ["base"]}, ("inconclusive", "not comparable")),
        ({"kind": "quoted", "row": "ours", "metric": "AP50", "source": "ARPN", "figure": 10}, NONE),
        ({"kind": "transfer", "baseline": "base", "metric": "AP50"}, NONE),
        ({"kind": "anchors", "anchors": "clustered 9", "baseline": "stock 6"}, NONE),
        ({"kind": "untestable", "reason": "The data are private."}, NONE),
        ({"kind": "params", "row": "ours", "millions": 8.42}, ("not comparable", "supported")),
        ({"kind": "params", "row": "ours", "millions": 8, "baseline": "base"}, ("contradicted", "contradicted")),
        ({"kind": "params", "row": "base", "millions": 5, "classes": 80, "baseline": "ours"}, ("supported", NONE[0])),
        (speed(ratio=2), ("supported", "supported")),
        (speed(ratio=4.7), ("supported", "contradicted")),
        (speed("ours", "base"), ("contradicted", "not comparable")),
        (speed("twin", "base"), ("inconclusive", "not comparable")),
        (speed(baseline=None, fps=100), ("not comparable", "supported")),
        (speed(baseline=None, fps=100, hardware={"kind": "cuda", "name": "Jetson TX2"}), NONE),
    ],
)
def test_outcomes(bench, claim, expected):
    assert outcomes(bench.one(claim)) == expected


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"seeds": 1}, "One seed"),
        ({"data": {"simulated": True}}, "simulated"),
        ({"entries": {"base0": {"short": True}}}, "short schedule"),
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
    assert outcomes(verdict) == NONE
    assert reason in verdict.direction.reason


def test_a_row_that_was_left_out_gives_no_verdict_of_any_kind(bench):
    del bench.tables["ours"]
    others = [{"kind": "params", "row": "ours", "millions": 8}, {"kind": "best", "row": "ours", "metric": "AP"}]
    assert {verdict.direction.reason for verdict in bench.judge(gain(), speed(), *others)} == {"ours has not been run."}


@pytest.mark.parametrize("changes", [{"data": {"name": "hrsid"}}, {"study": {"paper_data": None}}])
def test_another_dataset_tests_the_direction_but_not_the_size(bench, changes):
    vars(bench).update(changes)
    assert outcomes(bench.one(gain(25))) == ("supported", "not comparable")


def test_a_verdict_states_what_it_holds_for(bench):
    verdict = bench.one(gain(25))
    assert verdict.claimed == "+25 points of AP50"
    assert verdict.scope == (
        "On ssdd, official labels, default split (232 test images), with the cpu profile: "
        "8,000 training images at 320 px, from scratch, in bf16."
    )


def test_every_declared_gain_counts_in_the_correction_and_the_order_is_kept(bench):
    alone = bench.one(gain(metric="AP"))
    found = bench.judge(gain(subset="far"), speed(), gain(metric="AP"), gain(row="twin"))
    assert found[2].p == pytest.approx(3 * alone.p, rel=1e-9, abs=0)
    assert [verdict.claim.kind for verdict in found] == ["gain", "speed", "gain", "gain"]


def test_no_row_is_shown_best_while_a_rival_is_left_out(bench):
    bench.entries = {"twin0": {"short": True}}
    best, worst = bench.judge(*({"kind": "best", "row": row, "metric": "AP50"} for row in ("ours", "base")))
    assert (best.direction.outcome, worst.direction.outcome) == ("inconclusive", "contradicted")
    assert "twin" in best.direction.reason


def test_a_transfer_claim_finds_the_same_network_with_the_other_start(bench):
    claim = {"kind": "transfer", "baseline": "base", "metric": "AP50"}
    bench.records = {f"ours{seed}": {"start": "transfer"} for seed in range(3)}
    assert bench.one(claim).direction.outcome == "supported"
    for changes in bench.records.values():
        changes["model"] = Model(factory="other:network", options={}, classes=["ship"])
    assert outcomes(bench.one(claim)) == NONE


def test_an_anchor_gain_on_one_box_an_image_is_a_paired_t_test(bench):
    stock, nine = np.random.default_rng(0).normal([[0.6], [0.65]], 0.03, (2, 40))
    fits = [
        AnchorFit(name=name, anchors=(), mean_iou=0, ious=ious.tolist()) for name, ious in (("6", stock), ("9", nine))
    ]
    bench.anchors = AnchorStudy(fits=fits, train_sizes=(), images=[f"image {n}" for n in range(40)])
    verdict = bench.one({"kind": "anchors", "anchors": "9", "baseline": "6", "gain": 5.1})
    assert (verdict.estimate.low, verdict.estimate.high) == pytest.approx(
        stats.ttest_rel(nine, stock).confidence_interval()
    )
    assert outcomes(verdict) == ("supported", "supported")


@pytest.mark.parametrize(
    ("lightened", "expected"), [("ours", ("supported", "not comparable")), ("base", NONE)], ids=["baseline", "row"]
)
def test_a_short_row_with_a_smaller_input_decides_no_speed_in_its_own_favour(bench, lightened, expected):
    keys = [f"{lightened}{seed}" for seed in range(3)]
    bench.entries = {key: {"short": True} for key in keys}
    assert outcomes(bench.one(speed(ratio=4.7))) == ("supported", "contradicted")
    bench.timings = {key: {"size": 64} for key in keys}
    assert outcomes(bench.one(speed(ratio=4.7))) == expected


def test_speed_on_another_kind_of_hardware_is_shown_as_a_ratio_and_not_judged(bench):
    verdict = bench.one(speed(ratio=2, hardware={"kind": "cpu", "name": "Xeon"}))
    assert outcomes(verdict) == NONE
    assert verdict.measured.startswith("2.00 times as fast")


def test_rows_timed_in_different_runtimes_have_no_ratio(bench):
    bench.timings = {"ours0": {"runtime": "openvino"}}
    verdict = bench.one(speed(ratio=2))
    assert (outcomes(verdict), verdict.measured) == (NONE, None)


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

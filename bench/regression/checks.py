"""What a gate found, for people and for CI."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

from shipbench.datasets.atomic import write_whole

Status = Literal["passed", "failed", "skipped"]

SUMMARY, JUNIT = "gate.md", "junit.xml"


@dataclass(frozen=True)
class Check:
    part: Literal["accuracy", "speed"]
    row: str  # empty for a check of the whole study
    name: str
    status: Status
    detail: str


@dataclass(frozen=True)
class GateResult:
    """What `shipbench.gate` returns."""

    study: str
    checks: tuple[Check, ...]
    notes: tuple[str, ...] = ()

    def count(self, status: Status) -> int:
        return sum(check.status == status for check in self.checks)

    @property
    def passed(self) -> bool:
        """A gate that could check nothing has not passed."""
        return self.count("passed") > 0 and self.count("failed") == 0

    @property
    def headline(self) -> str:
        counts = f"{self.count('passed')} passed, {self.count('failed')} failed, {self.count('skipped')} skipped"
        return f"Gate {'passed' if self.passed else 'FAILED'} for {self.study}: {counts}."

    def as_json(self) -> dict[str, Any]:
        return {"passed": self.passed, **asdict(self)}

    def text(self) -> str:
        labels = [f"{check.row} {check.name}".strip() for check in self.checks]
        width = max(map(len, labels), default=0)
        lines = (
            f"{_word(check):8} {label:{width}}  {check.detail}"
            for label, check in zip(labels, self.checks, strict=True)
        )
        return "\n".join([*lines, *self.notes, self.headline])

    def markdown(self) -> str:
        rows = [(_word(check), check.part, check.row, check.name, check.detail) for check in self.checks]
        table = ["| Result | Part | Row | Check | Detail |", "|---|---|---|---|---|"]
        table += [f"| {' | '.join(map(_escaped, row))} |" for row in rows]
        return "\n\n".join([f"### {_escaped(self.headline)}", "\n".join(table), *map(_escaped, self.notes)]) + "\n"

    def junit(self) -> bytes:
        counts = {"tests": len(self.checks), "failures": self.count("failed"), "skipped": self.count("skipped")}
        suites = ElementTree.Element("testsuites")
        suite = ElementTree.SubElement(
            suites, "testsuite", {key: str(count) for key, count in counts.items()}, name=_plain(self.study)
        )
        for check in self.checks:
            name, detail = _plain(f"{check.row} {check.name}"), _plain(check.detail)
            case = ElementTree.SubElement(suite, "testcase", classname=check.part, name=name)
            if check.status == "passed":
                ElementTree.SubElement(case, "system-out").text = detail
            else:
                ElementTree.SubElement(case, "failure" if check.status == "failed" else "skipped", message=detail)
        ElementTree.indent(suites)
        document: bytes = ElementTree.tostring(suites, "utf-8", xml_declaration=True)
        return document

    def write(self, folder: Path) -> None:
        for name, content in ((SUMMARY, self.markdown().encode()), (JUNIT, self.junit())):
            write_whole(folder / name, content)


def _word(check: Check) -> str:
    return "FAILED" if check.status == "failed" else check.status


def _plain(text: str) -> str:
    """On one line, and without the control characters that XML forbids."""
    return re.sub(r"[\s\x00-\x1f]+", " ", text).strip()


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", _plain(text))

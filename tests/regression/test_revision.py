import pytest

import shipbench
from shipbench.regression.revision import NoRevision, Revision


@pytest.fixture
def commit(tmp_path, git):
    git(tmp_path, "init")

    def commit(**files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        git(tmp_path, "add", ".")
        git(tmp_path, "commit", "-m", "change")
        return git(tmp_path, "rev-parse", "HEAD")

    return commit


def test_the_default_revision_is_the_code_before_the_change(tmp_path, commit, git):
    study = tmp_path / "study"
    first = commit(study="1")
    with pytest.raises(NoRevision, match="no earlier commit"):
        Revision.find(study, None)
    second = commit(study="2")
    assert Revision.find(study, None).commit == first
    study.write_text("edited")
    assert Revision.find(study, None).commit == second
    git(tmp_path, "switch", "-c", "work")
    commit(study="3")
    commit(study="4")
    assert Revision.find(study, None).commit == second


@pytest.mark.parametrize("name", ["v9", "--all"])
def test_an_unknown_revision_is_bad_input(tmp_path, commit, name):
    commit(study="1")
    with pytest.raises(shipbench.InputError, match="has no revision"):
        Revision.find(tmp_path / "study", name)


def test_a_revision_older_than_the_study_or_the_gate_says_so(tmp_path, tmp_path_factory, commit):
    mapping = '[tool.setuptools.package-dir]\nshipbench = "bench"'
    commits = {"study": commit(**{"pyproject.toml": mapping, "bench/__init__.py": ""}), "gate": commit(study="1")}
    for lacking, name in commits.items():
        with pytest.raises(NoRevision, match=f"predates the {lacking}"):
            Revision.find(tmp_path / "study", name).export(tmp_path / "study", [], tmp_path_factory.mktemp("export"))


def test_an_export_has_the_old_code_and_todays_untracked_files(tmp_path, tmp_path_factory, commit, git):
    commit(**{"study": "old", "src/mine/model.py": "old"})
    commit(**{"study": "new", "src/mine/model.py": "new"})
    (tmp_path / "weights.pt").write_text("untracked")
    revision = Revision.find(tmp_path / "study", None)
    older, packages = revision.export(tmp_path / "study", ["mine.model:build"], tmp_path_factory.mktemp("export"))
    assert older.read_text() == (packages / "mine/model.py").read_text() == "old"
    assert older.with_name("weights.pt").read_text() == "untracked"
    assert git(tmp_path, "status", "--porcelain") == "?? weights.pt"


@pytest.mark.slow
def test_a_slower_model_fails_and_a_new_row_is_skipped(make_project, git):
    study = make_project("a")
    git(study.root, "init")
    git(study.root, "add", "study.yaml", "tiny.py")
    git(study.root, "commit", "-m", "first")
    study.edit(
        "tiny.py", "def predict(self, images, limits):", "def predict(self, images, limits):\n        time.sleep(0.05)"
    )
    study.write(study.row("a"), study.row("b"))
    found = shipbench.gate(study.study, only="speed", slowdown=0.9, out=study.out.root)
    assert [check.status for check in found.checks] == ["failed", "passed", "skipped", "skipped"]
    assert (found.checks[0].row, found.checks[0].name) == ("a", "inference")

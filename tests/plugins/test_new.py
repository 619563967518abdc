import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from qbench import QbenchError
from qbench.cli.main import app
from qbench.registry.catalog import Catalog, _entry_points
from qbench.scaffold.package import write_package


def test_the_package_installs_passes_its_test_and_runs(tmp_path, monkeypatch, run):
    made = CliRunner().invoke(app, ["new", "My-Tilt"])
    assert made.exit_code == 0 and "qbench check my-tilt" in made.stdout
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    pip = [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", "site", "./My-Tilt"]
    subprocess.run(pip, check=True)
    monkeypatch.syspath_prepend(tmp_path / "site")
    _entry_points.cache_clear()
    runpy.run_path("My-Tilt/tests/test_qbench_my_tilt.py")["test_the_encoder_has_no_fault"]()
    assert set(run("my-tilt,my-tilt:turns=0.25").encoder) == {"my-tilt", "my-tilt:turns=0.25"}


@pytest.mark.parametrize(
    ("name", "encoder", "module"),
    [
        ("class", "class", "qbench_class"),
        ("random", "random", "qbench_random"),
        ("Two_Words-3", "two_words-3", "qbench_two_words_3"),
        ("qbench-mine", "mine", "qbench_mine"),
    ],
)
def test_an_odd_name_gives_a_sound_package(tmp_path, name, encoder, module):
    write_package(name, tmp_path)
    project = tomllib.loads(Path(name, "pyproject.toml").read_text())["project"]
    assert project["entry-points"]["qbench"] == {module: module}
    assert "qbench-qml" in project["dependencies"]
    choice = Catalog().choose_one("encoder", f"{name}/src/{module}/__init__.py")
    assert (choice.label, choice.build(3).num_qubits) == (encoder, 3)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        *(
            (n, "cannot name")
            for n in ("", "3d", "a b", "../up", "a.py", "a-", "é", "a\n", "a" * 300)
        ),
        *((name, "already has an encoder") for name in ("angle", "Paper-Hybrid")),
        *((name, "qbench's own name") for name in ("qbench", "QML", "qbench_qml")),
    ],
)
def test_a_bad_name_is_refused_and_writes_nothing(tmp_path, name, cause):
    with pytest.raises(QbenchError, match=cause):
        write_package(name, tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_installed_package_is_not_displaced(tmp_path, install):
    install("qbench_taken", "@qbench.hookimpl\ndef qbench_encoders(): return {'other': tilt}")
    with pytest.raises(QbenchError, match="would replace the package qbench-taken"):
        write_package("taken", tmp_path)


def test_nothing_is_overwritten(tmp_path):
    Path("mine").mkdir()
    Path("mine/README.md").write_text("my own")
    with pytest.raises(QbenchError, match="already exists"):
        write_package("mine", tmp_path)
    assert [path.read_text() for path in Path("mine").iterdir()] == ["my own"]

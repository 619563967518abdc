import csv
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from qbench.cli.main import main

SMALL = "--size 2 --seeds 2 --epochs 1"


@pytest.fixture
def qbench(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("QBENCH_DEBUG", raising=False)

    def command(words, code=0):
        monkeypatch.setattr(sys, "argv", ["qbench", *shlex.split(words)])
        with pytest.raises(SystemExit) as exit:
            main()
        output = capsys.readouterr()
        assert (exit.value.code or 0) == code, output.err
        return output

    return command


def imported_by(words):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "qbench", *words.split()],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_imports_neither_torch_nor_qiskit():
    modules = imported_by("--help") | imported_by("run --help")
    assert "typer" in modules
    assert not modules & {"torch", "qiskit"}


def test_run_writes_the_views_and_report_repeats_them(qbench):
    output = qbench(f"run --encoders angle,hybrid --noise mid {SMALL} --out o")
    assert "\x1b" not in output.out + output.err
    rows = list(csv.DictReader(Path("o/results.csv").read_text().splitlines()))
    assert [(row["encoder"], row["seed"], row["qubits"], row["cx"]) for row in rows] == [
        ("angle", "0", "4", "6"),
        ("angle", "1", "4", "6"),
        ("hybrid", "0", "2", "4"),
        ("hybrid", "1", "2", "4"),
    ]
    report = Path("o/report.md").read_text()
    Path("o/report.md").unlink()
    assert "torch" not in imported_by("report o")
    assert Path("o/report.md").read_text() == report
    command = json.loads(Path("o/runs/commands/000001.json").read_text())["command"]
    assert command in report
    assert "0 models to train" in qbench(command.removeprefix("qbench ")).err


def test_reports_merge_and_json_is_clean(qbench):
    Path("loud.py").write_text(
        "from qbench.plugins.encoders import hybrid\nprint('hi')\ndef loud(n):\n return hybrid(n)"
    )
    qbench(f"run --encoders angle {SMALL} --out a")
    assert (
        len(json.loads(qbench(f"run --encoders loud.py {SMALL} --out b --json").out)["cells"]) == 1
    )
    assert [
        cell["encoder"] for cell in json.loads(qbench("report a b --out c --json").out)["cells"]
    ] == ["angle", "loud"]


def test_a_dry_run_writes_nothing(qbench):
    plan = json.loads(
        qbench("run --classes 0,1 --classes 2,3 --noise none,high --dry-run --json").out
    )
    assert len(plan["cells"]) == 14
    assert "Estimated time" in qbench("run --dry-run").out
    assert not list(Path().iterdir())


def test_resources_pairs_and_list(qbench):
    rows = json.loads(
        qbench("resources --encoders angle,amplitude,amplitude:prep=ideal --json").out
    )
    assert [(row["qubits"], row["encoder_cx"], row["cx"]) for row in rows] == [
        (16, 0, 30),
        (4, 14, 20),
        (4, None, None),
    ]
    pairs = json.loads(qbench("pairs --json").out)
    assert (len(pairs), pairs[-1]["first"], pairs[-1]["second"]) == (45, "1", "8")
    Path("mine.py").write_text("def tilt(n, turns: float = 0.5): ...")
    listing = qbench("list mine.py").out
    assert all(
        word in listing for word in ("hybrid", "fashion-mnist", "qcnn", "referee", "turns=0.5")
    )
    assert "Encoder" in qbench("resources").out + qbench("pairs --top 2").out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run --encoders angel", "Valid: amplitude, angle"),
        ("run --encoders hybrid:qbits=3", "Did you mean 'qubits'"),
        ("run --noise depolarizing:p1=2", "p1=2"),
        ("run --shots linear:min=9:max=1", "min is above max"),
        ("run --classes 3,11", "11"),
        ("run --seeds 0", "seeds"),
        ("run --backend cirq", "backend"),
        ("run --dataset nan.csv", "nan.csv"),
        ("run --dataset nothing.csv", "does not exist"),
        ("run --encoders hybrid:qubits=16,hybrid:qubits=12 --size 8 --memory 0.0001", "too costly"),
        ("run --encoders angle --noise device:name=fake_manila", "device has 5"),
        ("run --suite nothing", "standard"),
        (f"run {SMALL} --out nan.csv", "nan.csv"),
        ("report nowhere", "no finished"),
    ],
)
def test_bad_input_gets_a_clear_error(qbench, words, cause):
    Path("nan.csv").write_text(
        "a,b,label\n"
        + "".join(f"{i % 7},{'nan' if i == 5 else i % 3},{i % 2}\n" for i in range(40))
    )
    error = qbench(words, code=1).err
    assert cause in error
    assert "Traceback" not in error
    assert not Path("qbench-results").exists()


def test_a_failing_plugin_fails_the_command_and_spares_the_rest(qbench):
    Path("bad.py").write_text("def bad(n):\n    return 1 / 0")
    error = qbench(f"run --encoders bad.py,angle {SMALL}", code=1).err
    assert "ZeroDivisionError: division by zero (bad.py, line 2)" in error
    assert "angle" in Path("qbench-results/results.csv").read_text()

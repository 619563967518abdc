"""Time qbench beside its peers, each in a process of its own, and print Markdown tables."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from contender import Case, build_model
from tabulate import tabulate

HERE = Path(__file__).parent
CAP_SECONDS, TOLERANCE, SHOTS, RUN_STEPS = 60, 1e-4, 1024, 500
FIRST = "first_step_seconds"
P1, P2 = 6e-4, 6e-3
ROWS = [
    *(("angle", features, "qcnn") for features in (16, 64, 256)),
    *((encoder, features, "qcnn") for encoder in ("hybrid", "amplitude") for features in (16, 64)),
    ("angle", 16, "deep"),
    *(("zz", features, "qcnn") for features in (8, 16)),
]
PEERS = {
    "TensorCircuit-NG": "tensorcircuit_ng.py",
    "default.mixed": "pennylane_mixed.py",
    "Aer": "aer.py",
    "lightning.qubit": "lightning_qubit.py",
}


@dataclass
class Row:
    name: str
    ours: dict
    with_shots: dict
    fit: dict | None  # One model through `QCNN.fit`.
    peers: dict[str, dict] = field(default_factory=dict)

    def fastest_peer(self, key: str = "step_seconds") -> dict:
        """Among those that finished the noisy circuit."""
        return min(
            (p for p in self.peers.values() if key in p and not p["noiseless"]),
            key=lambda p: p[key],
        )

    def ratio(self, key: str = "step_seconds") -> float:
        return self.fastest_peer(key)[key] / self.ours[key]


def make_case(encoder: str, features: int, ansatz: str, models: int) -> Case:
    rng = np.random.default_rng(0)
    n_weights = len(build_model(encoder, features, ansatz, P1, P2).weights)
    x, y = rng.random((512, features)), rng.integers(2, size=512)
    # Each model makes two passes over the samples, in an order of its own.
    orders = rng.permuted(np.tile(np.arange(512), (models, 2, 1)), axis=2)
    batches = np.ascontiguousarray(orders.reshape(models, -1, 32).swapaxes(0, 1))
    return Case(encoder, ansatz, P1, P2, x, y, rng.normal(0, 0.5, (models, n_weights)), batches)


def run(python: str, script: Path, case: Case, *flags: str, pinned: bool = False) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        case.save(path := Path(folder) / "case.npz")
        pin = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if pinned else []
        # A machine's OpenBLAS overrides would slow the peers that stand on NumPy.
        env = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")}
        try:
            command = [*pin, python, str(script), str(path), *flags]
            done = subprocess.run(
                command, capture_output=True, text=True, timeout=CAP_SECONDS, env=env
            )
        except subprocess.TimeoutExpired:
            return {"declined": f"over {CAP_SECONDS} s"}
    if done.returncode:
        raise RuntimeError(f"{script.name} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def best_of_both(python: str, script: Path, case: Case, *flags: str) -> dict:
    """Small steps can be faster on one core than on all, so each contender gets the better."""
    results = [run(python, script, case, *flags, pinned=pinned) for pinned in (False, True)]
    return min(results, key=lambda result: result.get("step_seconds", np.inf))


def require_agreement(name: str, theirs: dict, ours: dict) -> None:
    values = np.array(theirs["values"])
    gaps = [np.abs(values - np.array(ours["values"])[: len(values), : values.shape[1]]).max()]
    if theirs["gradients"] is not None:
        gaps.append(np.abs(np.subtract(theirs["gradients"], ours["gradients"])).max())
    if not max(gaps) < TOLERANCE:
        raise RuntimeError(f"{name} differs from qbench by {max(gaps):.2g}.")


def time_row(case: Case, peer_python: str, peers: list[str]) -> Row:
    script = HERE / "contender.py"
    name = f"{'deep' if case.ansatz == 'deep' else case.encoder} {case.x.shape[1]}"
    row = Row(
        name,
        best_of_both(sys.executable, script, case),
        best_of_both(sys.executable, script, case, f"--shots={SHOTS}"),
        best_of_both(sys.executable, script, case, "--fit") if len(case.weights) == 1 else None,
    )
    for peer in peers:
        launch = best_of_both if peer == "TensorCircuit-NG" else run
        result = row.peers[peer] = launch(peer_python, HERE / "peers" / PEERS[peer], case)
        if "declined" not in result:
            noiseless = (
                run(sys.executable, script, replace(case, p1=0, p2=0))
                if result["noiseless"]
                else None
            )
            require_agreement(f"{peer} on {name}", result, noiseless or row.ours)
    print(f"{name}, {len(case.weights)} models: {row.ratio():.2f}×", file=sys.stderr, flush=True)
    return row


def figure(value: float) -> str:
    if value >= 100:
        return f"{value:,.0f}"
    return f"{value:#.3g}".rstrip(".") if value >= 1 else f"{value:#.2g}"


def milliseconds(result: dict) -> str:
    if "declined" in result:
        return result["declined"] if result["declined"].startswith("over") else "too wide"
    return figure(1e3 * result["step_seconds"]) + "*" * result["scaled"]


def whole_run(result: dict) -> float:
    return result["first_step_seconds"] + (RUN_STEPS - 1) * result["step_seconds"]


def table(headers: list[str], lines: list[list]) -> str:
    return (
        tabulate(
            lines,
            headers,
            "pipe",
            disable_numparse=True,
            colalign=["left", *["right"] * (len(headers) - 1)],
        )
        + "\n"
    )


def with_mean(ratios: list[float]) -> list[str]:
    return [f"{ratio:.2f}×" for ratio in (*ratios, geometric_mean(ratios))]


def tables(rows: list[Row], peers: list[str]) -> str:
    ratios = [row.ratio() for row in rows]
    steps = {
        "Row, ms a step": [row.name for row in rows],
        "qbench": [milliseconds(row.ours) for row in rows],
        **{peer: [milliseconds(row.peers[peer]) for row in rows] for peer in peers},
        "Speed-up": with_mean(ratios),
    }
    if rows[0].fit:
        steps["`fit`"] = [milliseconds(row.fit) for row in rows]
        steps["Its speed-up"] = with_mean(
            [row.fastest_peer()["step_seconds"] / row.fit["step_seconds"] for row in rows]
        )
    steps["Row, ms a step"].append("geometric mean")
    rest = []
    for row in rows:
        pair = (row.ours, row.fastest_peer())
        rest.append(
            [
                row.name,
                " / ".join(figure(r[FIRST]) for r in (row.ours, row.fastest_peer(FIRST))),
                f"{row.ratio(FIRST):.1f}×",
                " / ".join(figure(whole_run(result)) for result in pair),
                " / ".join(f"{result['peak_bytes'] / 1e9:.2f}" for result in pair),
                f"{row.with_shots['step_seconds'] / row.ours['step_seconds']:.1f}×",
            ]
        )
    headers = [
        "Row",
        "First step, s",
        "Sooner",
        f"{RUN_STEPS} steps, s",
        "Peak GB",
        "Shots / exact",
    ]
    return (
        table(list(steps), list(zip_longest(*steps.values(), fillvalue="")))
        + "\n"
        + table(headers, rest)
    )


def against_aer_with_shots(peer_python: str) -> str:
    flag = f"--shots={SHOTS}"
    aer = run(peer_python, HERE / "peers" / PEERS["Aer"], make_case("angle", 16, "qcnn", 1), flag)
    ours = run(sys.executable, HERE / "contender.py", make_case("angle", 16, "qcnn", 1), flag)
    return (
        f"One model's step of angle 16 with {SHOTS} shots: {aer['step_seconds']:,.0f} s on Aer "
        f"(scaled), {milliseconds(ours)} ms in qbench, "
        f"{aer['step_seconds'] / ours['step_seconds']:,.0f} times faster."
    )


def compile_once() -> str:
    """Fill Numba's cache, as the first run after an installation does, and time that."""
    case, flag = make_case("amplitude", 64, "qcnn", 10), f"--shots={SHOTS}"
    cold, warm = (run(sys.executable, HERE / "contender.py", case, flag) for _ in range(2))
    return f"Compiling qbench's loops, once per installation: {cold[FIRST] - warm[FIRST]:.1f} s.\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer_python", help="the interpreter of the peers' environment")
    parser.add_argument("--peers", nargs="+", default=list(PEERS), choices=PEERS)
    parser.add_argument("--models", nargs="+", type=int, default=[10, 1])
    arguments = parser.parse_args()
    cache = tempfile.TemporaryDirectory()
    os.environ["NUMBA_CACHE_DIR"] = cache.name
    print(compile_once(), flush=True)
    for models in arguments.models:
        rows = [
            time_row(make_case(*row, models), arguments.peer_python, arguments.peers)
            for row in ROWS
        ]
        print(
            f"### {models} model{'s' * (models > 1)}\n\n{tables(rows, arguments.peers)}", flush=True
        )
    if "Aer" in arguments.peers:
        print(against_aer_with_shots(arguments.peer_python))
    results = [rows[0].ours, *(peer for row in rows for peer in row.peers.values())]
    versions = {
        name: version for result in results for name, version in result.get("versions", {}).items()
    }
    print("\n" + ", ".join(f"{name} {version}" for name, version in versions.items()))


if __name__ == "__main__":
    main()

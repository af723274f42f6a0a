"""The `speed` parts' three speed-ups, in geometric mean over the seven models."""

from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

from kit import lineup
from kit.context import Context
from kit.lineup import DEFAULT, FULL_BATCHES, GRAPHED, OURS, TF32, Entry
from kit.results import Results

Measured = dict[str, dict[Entry, dict[str, Any]]]  # by model


@dataclass(frozen=True)
class Goal:
    """Mixed precision is to be `least` times as fast as `peer`."""

    peer: str
    at_full_batch: bool
    least: float

    @property
    def name(self) -> str:
        return f"{self.peer} at {'full batch' if self.at_full_batch else 'batch 1'}"


GOALS = [Goal(TF32, True, 1.5), Goal(GRAPHED, True, 1.0), Goal(DEFAULT, False, 1.5)]


def _compare(
    measured: Measured, goal: Goal, small: bool, *fields: str
) -> dict[str, float]:
    """Each model's speed-up, by whichever of the fields each contender has."""
    ratios = {}
    for model, lines in measured.items():
        batch = lineup.get_full_batch(model, small) if goal.at_full_batch else 1
        pair = [lines.get((name, batch), {}) for name in (goal.peer, OURS)]
        times = [line[field] for line in pair for field in fields if line.get(field)]
        if len(times) == 2:
            ratios[model] = times[0] / times[1]
    return ratios


def _show_mean(ratios: dict[str, float]) -> str:
    return f"{geometric_mean(ratios.values()):.3f}" if ratios else ""


def _judge(results: Results, goal: Goal, ratios: dict[str, float]) -> str:
    facts: dict[str, Any] = {"least": goal.least, "speedups": ratios}
    if ratios:
        facts["geometric_mean"] = geometric_mean(ratios.values())
    error = None
    if missing := [model for model in FULL_BATCHES if model not in ratios]:
        error = f"incomplete: no {', '.join(missing)}"
    elif facts["geometric_mean"] < goal.least:
        error = "MISSED"
    results.record(goal.name, error, True, **facts)
    return error or "holds"


def _tabulate(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def summarize(results: Results) -> str:
    """Records a verdict for each goal, and returns the tables."""
    small = results.small
    measured = {model: lineup.read_measured(results, model) for model in FULL_BATCHES}
    contenders = [OURS, TF32, GRAPHED, DEFAULT]
    times = []
    for model, lines in measured.items():
        for batch in (1, lineup.get_full_batch(model, small)):
            found = [lines.get((name, batch)) for name in contenders]
            cells = [f"{line['median_ms']:.3f}" if line else "" for line in found]
            times.append([model, str(batch), *cells])
    verdicts = []
    for goal in GOALS:
        ratios = _compare(measured, goal, small, "median_ms")
        bare = _compare(measured, goal, small, "steps_ms", "without_copies_ms")
        # At batch 1, timing each step by itself adds more than the copies took.
        beside = _show_mean(bare) if goal.at_full_batch else ""
        verdict = _judge(results, goal, ratios)
        verdicts.append(
            [goal.name, str(goal.least), _show_mean(ratios), verdict, beside]
        )
    every = [line for lines in measured.values() for line in lines.values()]
    names = sorted({line["device_name"] for line in every if "device_name" in line})
    where = " and ".join(names) or results.device
    tiny = " These are tiny models, whose timings mean nothing." if small else ""
    header = [f"{OURS} against", "At least", "Speed-up", "Verdict", "Without copies"]
    return (
        f"Median milliseconds from host to host, on {where}.{tiny}\n\n"
        f"{_tabulate(['Model', 'Batch', *contenders], times)}\n"
        f"Speed-ups are geometric means over the models.\n\n"
        f"{_tabulate(header, verdicts)}"
    )


def run(context: Context) -> None:
    text = summarize(context.results)
    (context.results.folder / "summary.md").write_text(text, encoding="utf-8")
    print(f"\n{text}", flush=True)

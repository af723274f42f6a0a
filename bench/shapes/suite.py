"""Shows each mutant to each checker, and says what amp-opt must reach."""

import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx

from bench.accuracy.converters import AMP_OPT
from bench.shapes.catalog import Export
from bench.shapes.checkers import CHECKERS, Diagnosis
from bench.shapes.mutants import Mutant, get_mutants, make_model

MIN_REFUSED = 200
MIN_NOTED_SHARE = 0.9


@dataclass(frozen=True)
class Trial:
    export: Export
    number: int
    mutant: Mutant
    diagnoses: dict[str, Diagnosis]  # by checker

    def __str__(self) -> str:
        change = self.mutant.mutation or "unchanged"
        return f"{self.export.architecture.name} {self.number} ({change})"

    @property
    def culprit(self) -> str | None:
        return self.mutant.mutation.node if self.mutant.mutation else None


@dataclass(frozen=True)
class Score:
    """Counts of mutants. Those from `caught` to `single` are among the refused."""

    refused: int
    caught: int
    named: int
    noted: int
    advised: int
    helped: int
    single: int
    median_named: float | None  # nodes in a diagnosis, over the caught
    harmless: int
    false_alarms: int


def run_trials(export: Export, seed: int) -> list[Trial]:
    shapes = export.get_input_shapes()
    trials = []
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "mutant.onnx")
        export.copy_weights(file.parent)
        for number, mutant in enumerate(get_mutants(export, seed)):
            model = make_model(export, mutant.mutation)
            onnx.save(model, file)
            nodes = {node.name for node in model.graph.node}
            found = {name: ask(file, shapes, nodes) for name, ask in CHECKERS.items()}
            trials.append(Trial(export, number, mutant, found))
    return trials


def score(trials: Sequence[Trial], checker: str) -> Score:
    refused = [trial for trial in trials if trial.mutant.verdict.refusal]
    found = [(trial.culprit, trial.diagnoses[checker]) for trial in refused]
    sizes = [len(diagnosis.named) for _, diagnosis in found if diagnosis.errors]
    harmless = [t.diagnoses[checker] for t in trials if t.mutant.verdict.harmless]
    return Score(
        refused=len(refused),
        caught=len(sizes),
        named=sum(culprit in diagnosis.named for culprit, diagnosis in found),
        noted=sum(culprit in diagnosis.noted for culprit, diagnosis in found),
        advised=sum(culprit in diagnosis.advised for culprit, diagnosis in found),
        helped=sum(diagnosis.helps for _, diagnosis in found),
        single=sum(diagnosis.errors == 1 for _, diagnosis in found),
        median_named=statistics.median(sizes) if sizes else None,
        harmless=len(harmless),
        false_alarms=sum(bool(d.errors or d.crashed) for d in harmless),
    )


def find_fault(trial: Trial) -> str | None:
    """Say how amp-opt fell short on one mutant, in a word that suits a file name."""
    diagnosis, verdict = trial.diagnoses[AMP_OPT], trial.mutant.verdict
    if diagnosis.crashed:
        return "crash"
    if verdict.harmless and diagnosis.errors:
        return "false-alarm"
    if not verdict.refusal or trial.culprit in diagnosis.noted:
        return None
    if not diagnosis.errors:
        return "missed"
    return "not-in-notes" if trial.culprit in diagnosis.named else "unnamed"


def list_misses(trials: Sequence[Trial]) -> list[str]:
    """Say which of amp-opt's targets these trials miss."""
    misses = [
        f"{trial}: {fault}"
        for trial in trials
        if (fault := find_fault(trial)) in {"crash", "false-alarm", "missed"}
    ]
    total = score(trials, AMP_OPT)
    if total.noted < MIN_NOTED_SHARE * total.refused:
        misses.append(
            f"the notes name the mutated node for {total.noted} of {total.refused}, "
            f"under {MIN_NOTED_SHARE:.0%}"
        )
    return misses

"""Takes every measurement of `./dev bench training`, and judges it."""

import itertools
import sys
from dataclasses import dataclass, field

from bench.tables import format_table
from bench.training.hazards import HAZARDS
from bench.training.measure import F32, Way, hazard_errors, measure
from bench.training.networks import TASKS
from bench.training.parallel import Job, run_jobs

MAX_LOSS_CHANGE = 0.02
MAX_GRADIENT_RATIO = 1.2
MAX_HAZARD_ERROR = 1e-2
_BATCHES = 32


@dataclass
class Suite:
    steps: int
    dtypes: list[str]
    backends: list[str]
    missed: list[str] = field(default_factory=list)

    def run(self) -> int:
        for table in (self._alone, self._in_parallel, self._hazards):
            print(table(), end="\n\n", flush=True)
        for miss in self.missed:
            print(f"bench: missed: {miss}", file=sys.stderr)
        return 3 if self.missed else 0

    def _require(self, met: bool, what: str, name: str, way: Way) -> None:
        if not met and way.name in self.backends:
            self.missed.append(f"{what} of {name}, in {way.dtype} on {way.name}")

    def _compare_loss(self, loss: float, f32: float, name: str, way: Way) -> str:
        self._require(abs(loss / f32 - 1) <= MAX_LOSS_CHANGE, "the loss", name, way)
        return f"{loss:.4f} ({loss / f32 - 1:+.2%})"

    def _alone(self) -> str:
        rows = []
        for name, task in TASKS.items():
            f32 = measure(task, F32, self.steps, 1)
            rows.append(
                [name, "f32", "", f"{f32.loss:.4f}", "", f"{f32.saved_bytes:,}"]
            )
            for dtype in self.dtypes:
                ways = [Way(each, dtype) for each in ("autocast", *self.backends)]
                found = [measure(task, way, self.steps, _BATCHES) for way in ways]
                for way, figures in zip(ways, found, strict=True):
                    ratio = figures.gradient_error / found[0].gradient_error
                    share = figures.saved_bytes / found[0].saved_bytes
                    self._require(
                        ratio <= MAX_GRADIENT_RATIO, "the gradient", name, way
                    )
                    self._require(share <= 1, "the saved bytes", name, way)
                    loss = self._compare_loss(figures.loss, f32.loss, name, way)
                    error = f"{figures.gradient_error:.2e} ({ratio:.2f})"
                    saved = f"{figures.saved_bytes:,} ({share:.2f})"
                    rows.append([name, dtype, way.name, loss, error, saved])
        header = ["Model", "Type", "Run by", "Loss", "Gradient error", "Saved bytes"]
        return format_table(header, rows)

    def _in_parallel(self) -> str:
        pairs = itertools.product(self.dtypes, self.backends)
        ways = [F32, *(Way(backend, dtype) for dtype, backend in pairs)]
        rows = []
        for name, task in TASKS.items():
            outcomes = run_jobs([Job(task, way, self.steps) for way in ways])
            rows.append([name, "f32", "", f"{outcomes[0].loss:.4f}", ""])
            for way, found in zip(ways[1:], outcomes[1:], strict=True):
                self._require(found.ranks_agree, "equal replicas", name, way)
                loss = self._compare_loss(found.loss, outcomes[0].loss, name, way)
                rows.append([name, way.dtype, way.name, loss, str(found.graphs)])
        return format_table(["Under DDP", "Type", "Run by", "Loss", "Graphs"], rows)

    def _hazards(self) -> str:
        rows = []
        for name, each in itertools.product(HAZARDS, ["autocast", *self.backends]):
            errors = hazard_errors(name, Way(each))
            met = all(error <= MAX_HAZARD_ERROR for error in errors)
            self._require(met, "the error", name, Way(each))
            rows.append([name, each, *(f"{error:.1e}" for error in errors)])
        return format_table(
            ["In f16", "Run by", "Output error", "Gradient error"], rows
        )

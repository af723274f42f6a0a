"""`./dev bench speed`: our f32 and f16 on the CPU, beside ONNX Runtime's f32."""

import argparse
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean, median

from bench.performance import catalog, contenders
from bench.performance.contenders import OURS, PEER, Trial
from bench.performance.report import Verdict, conclude, print_table
from bench.programs import say

MAX_MEAN_RATIO, MAX_RATIO, MAX_F16_RATIO = 1.1, 1.5, 1.3


@dataclass
class Case:
    title: str
    batch: int
    trial: Trial
    rounds: list[dict[str, float]] = field(default_factory=list)  # each one's median
    round_seconds: float = 0

    def play_round(self, cache: Path) -> None:
        """Each round starts with another contender, so that none is always last."""
        start, order = time.monotonic(), [PEER, *OURS]
        first = len(self.rounds) % len(order)
        self.rounds.append(
            {
                name: self.trial.run(name, True, cache)["median_ms"]
                for name in order[first:] + order[:first]
            }
        )
        self.round_seconds = time.monotonic() - start

    def get_ms(self, contender: str) -> float:
        return median(each[contender] for each in self.rounds)

    @property
    def f32_ratio(self) -> float:
        return self.get_ms("f32") / self.get_ms(PEER)

    @property
    def f16_ratio(self) -> float:
        return self.get_ms("f16") / self.get_ms("f32")

    @property
    def spread(self) -> float:
        """How far one contender's slowest round was above its fastest, at most."""
        columns = [[each[name] for each in self.rounds] for name in (PEER, *OURS)]
        return max(max(column) / min(column) for column in columns) - 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    catalog.add_selection(parser)
    contenders.add_trial_options(parser)
    parser.add_argument(
        "--seconds",
        type=catalog.read_count,
        default=280,
        metavar="N",
        help="after the first round, start none that would end later than this "
        "(default: %(default)s)",
    )


def judge(cases: list[Case]) -> list[Verdict]:
    def limit_mean(what: str, ratios: list[float], limit: float) -> Verdict:
        mean = geometric_mean(ratios)
        wording = f"{what} is at most {limit} in geometric mean"
        return Verdict(wording, mean <= limit, f"{mean:.3f}")

    def limit_each(what: str, ratios: list[float], limit: float) -> Verdict:
        case = cases[ratios.index(worst := max(ratios))]
        found = f"{worst:.3f}, {case.title} at batch {case.batch}"
        return Verdict(f"{what} is nowhere above {limit}", worst <= limit, found)

    f32, f16 = [c.f32_ratio for c in cases], [c.f16_ratio for c in cases]
    return [
        limit_mean(f"f32 / {PEER}", f32, MAX_MEAN_RATIO),
        limit_each(f"f32 / {PEER}", f32, MAX_RATIO),
        limit_mean("f16 / f32", f16, MAX_F16_RATIO),
        limit_each("f16 / f32", f16, MAX_F16_RATIO),
        *contenders.judge_outputs([case.trial.errors for case in cases]),
    ]


def print_times(cases: list[Case]) -> None:
    header = ["Model", "Batch", f"{PEER}, ms", "f32, ms", "f16, ms", f"f32 / {PEER}"]
    header += ["f16 / f32", "Rounds", "Spread", "f32 error", "f16 error"]
    rows = [
        (
            case.title,
            case.batch,
            *(f"{case.get_ms(name):.2f}" for name in (PEER, *OURS)),
            f"{case.f32_ratio:.2f}",
            f"{case.f16_ratio:.2f}",
            len(case.rounds),
            f"{case.spread:.0%}" if len(case.rounds) > 1 else "",
            *(f"{case.trial.errors[name]:.1e}" for name in OURS),
        )
        for case in cases
    ]
    print_table("One inference on the CPU", header, rows)


def run(options: argparse.Namespace) -> int:
    """Print the times, and return 3 if a ratio or an error is beyond its limit."""
    with tempfile.TemporaryDirectory() as scratch:
        cases = []
        for subject, batch in catalog.select(options, on_gpu=False):
            export = catalog.get_subject_export(subject)
            folder = Path(scratch, f"{subject.name}-{batch}")
            trial = Trial(export.file, folder, options.threads)
            trial.set_inputs(catalog.make_inputs(export, batch))
            cases.append(Case(subject.title, batch, trial))
        end = time.monotonic() + options.seconds
        for number in range(options.rounds):
            for case in sorted(cases, key=lambda case: case.round_seconds):
                if not number or time.monotonic() + case.round_seconds < end:
                    say(f"round {number + 1}: {case.title} at batch {case.batch}")
                    case.play_round(Path(scratch, "cache"))
    print(contenders.describe_machine(options.threads))
    print(
        "\nIn a round the contenders take turns, each in a new process that gives the\n"
        "median of at least 10 runs. A time is the median over the rounds, and the\n"
        "spread is the most by which one contender's rounds differ. An error is the\n"
        f"relative L2 distance of the worst output from {PEER}'s."
    )
    print_times(cases)
    return conclude(judge(cases))

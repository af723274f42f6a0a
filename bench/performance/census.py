"""Everything that is counted of one saved plan, and the limits on it."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from bench.performance import kernels, plans, tensor_cores
from bench.performance.plans import Json
from bench.performance.report import Verdict

MAX_STEPS = {"ResNet-50": 60, "BERT-base": 104}
MAX_ARENA_RATIO = 1.2


@dataclass(frozen=True)
class Census:
    title: str
    batch: int
    sm: int
    steps: Counter[str]  # by kind
    moved_bytes: int
    kernel_bytes: int  # the part of those that generated kernels move
    least_bytes: int
    tensor_core_share: float
    off_tensor_cores: list[tuple[Json, str]]  # each step, and why
    kernels: dict[str, kernels.Kernel]
    narrow: list[tuple[Json, str | None]]  # each step, and any exemption
    arena_bytes: int
    peak_bytes: int

    @property
    def arena_ratio(self) -> float:
        return self.arena_bytes / self.peak_bytes if self.peak_bytes else 1.0


def take_census(title: str, batch: int, folder: Path, cudnn: bool = False) -> Census:
    plan = json.loads((folder / "plan.json").read_text())
    steps, sm = plan["steps"], plan["sm"]
    answers = tensor_cores.ask_cudnn(folder, sm) if cudnn else {}
    reasons = tensor_cores.judge(plan, answers)
    on_cores = sum(steps[index]["flops"] for index, why in reasons.items() if not why)
    assembled = kernels.assemble(folder / "kernels.ptx", sm)
    generated = [step for step in steps if step["kind"] == "kernel"]
    loops = [(step, assembled[step["symbol"]]) for step in generated]
    return Census(
        title,
        batch,
        sm,
        steps=Counter(step["kind"] for step in steps),
        moved_bytes=sum(step["bytes"] for step in steps),
        kernel_bytes=sum(step["bytes"] for step in generated),
        least_bytes=plans.count_least_bytes(plan),
        tensor_core_share=on_cores / (sum(step["flops"] for step in steps) or 1),
        off_tensor_cores=[(steps[index], why) for index, why in reasons.items() if why],
        kernels=assembled,
        narrow=[
            (step, kernels.find_exemption(step))
            for step, kernel in loops
            if step["symbol"].startswith("loop_")
            and kernel.loads
            and not kernel.loads_wide
        ],
        arena_bytes=plan["arena_size"],
        peak_bytes=plans.count_peak_bytes(plan),
    )


def judge(rows: list[Census]) -> list[Verdict]:
    verdicts = []
    for title, limit in MAX_STEPS.items():
        if counts := [row.steps.total() for row in rows if row.title == title]:
            wording = f"{title} has at most {limit} steps"
            verdicts.append(Verdict(wording, max(counts) <= limit, str(max(counts))))

    def demand_none(limit: str, offenders: list[int]) -> None:
        titles = [row.title for row, n in zip(rows, offenders, strict=True) if n]
        found = f"{sum(offenders)} otherwise, in {', '.join(dict.fromkeys(titles))}"
        verdicts.append(Verdict(limit, not titles, found if titles else "no exception"))

    demand_none(
        "every contraction that can is on tensor cores",
        [len(row.off_tensor_cores) for row in rows],
    )
    demand_none(
        "no kernel spills",
        [sum(k.spill_bytes > 0 for k in row.kernels.values()) for row in rows],
    )
    demand_none(
        "aligned elementwise kernels load 16 bytes a thread",
        [sum(not exemption for _, exemption in row.narrow) for row in rows],
    )
    worst = max(rows, key=lambda row: row.arena_ratio)
    verdicts.append(
        Verdict(
            f"the arena is within {MAX_ARENA_RATIO} times the peak of live bytes",
            worst.arena_ratio <= MAX_ARENA_RATIO,
            f"{worst.arena_ratio:.3f}, in {worst.title}",
        )
    )
    return verdicts

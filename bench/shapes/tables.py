"""Prints the results as Markdown."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib.metadata import version

from bench.accuracy.converters import AMP_OPT
from bench.shapes.checkers import CHECKERS
from bench.shapes.mutations import Mutation
from bench.shapes.suite import Trial, score
from bench.tables import format_table

COLUMNS = {
    "Refused": "mutants that ONNX Runtime refuses, at load or at run. Every share is "
    "of these, caught or not.",
    "Caught": "the checker reports an error. A crash does not count.",
    "Named": "the mutated node's exact name is anywhere in the errors. That node is "
    "the one whose attribute, weight or size operand changed; the constant itself, the "
    "nodes that compute a size from it, and a MatMul's Add do not count.",
    "In notes": "likewise, but reading only the notes, `help:` lines included. ONNX "
    "has no notes.",
    "In help": "likewise, but reading only the `help:` lines.",
    "Nodes named": "the median number of distinct nodes in a diagnosis.",
    "Help": "there is a `help:` line.",
    "One error": "there is exactly one error.",
    "False alarms": "errors or crashes on the unchanged models, and on the mutants "
    "that ONNX Runtime runs with unchanged output shapes.",
}


def format_share(count: int, total: int) -> str:
    # Rounded down, so that a miss cannot read as a pass.
    return f"{count * 1000 // total / 10:.1f}%" if total else ""


def format_figures(trials: Sequence[Trial], checker: str) -> list[str]:
    total = score(trials, checker)

    def share(count: int, applies: bool = True) -> str:
        return format_share(count, total.refused) if applies else ""

    has_notes = checker == AMP_OPT
    return [
        str(total.refused),
        share(total.caught),
        share(total.named),
        share(total.noted, has_notes),
        share(total.advised, has_notes),
        "" if total.median_named is None else f"{total.median_named:g}",
        share(total.helped, has_notes),
        share(total.single),
        f"{total.false_alarms} of {total.harmless}",
    ]


def format_groups(heading: str, groups: dict[str, list[Trial]]) -> str:
    rows = (
        [title, checker, *format_figures(trials, checker)]
        for title, trials in groups.items()
        for checker in CHECKERS
    )
    return format_table([heading, "Checker", *COLUMNS], rows)


def group_by_architecture(trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    groups = defaultdict(list)
    for trial in trials:
        architecture = trial.export.architecture
        inputs = "dynamic" if architecture.dynamic else "static"
        title = f"{architecture.title} ({architecture.exporter}, {inputs})"
        groups[title].append(trial)
    return groups


def group_by_mutation(
    trials: Sequence[Trial], key: Callable[[Mutation], str]
) -> dict[str, list[Trial]]:
    groups = defaultdict(list)
    for trial in trials:
        if trial.mutant.mutation:
            groups[key(trial.mutant.mutation)].append(trial)
    return dict(sorted(groups.items()))


def format_method(trials: Sequence[Trial], seed: int) -> str:
    verdicts = [trial.mutant.verdict for trial in trials if trial.mutant.mutation]
    others = sum(not (verdict.refusal or verdict.harmless) for verdict in verdicts)
    lines = [
        f"Seed {seed} drew {len(verdicts)} mutants. {others} of them run but change an "
        "output's shape, and are not scored. Both checkers get the sample's input "
        "shapes, and no `value_info`. ONNX strict is `infer_shapes` with "
        "`strict_mode`, `check_type` and `data_prop`.",
        "",
        *(f"- **{column}**: {meaning}" for column, meaning in COLUMNS.items()),
    ]
    return "\n".join(lines)


def format_results(trials: Sequence[Trial], seed: int) -> str:
    summary = ([checker, *format_figures(trials, checker)] for checker in CHECKERS)
    packages = ["torch", "torchvision", "transformers", "onnx", "onnxruntime"]
    sections = {
        "Summary": format_table(["Checker", *COLUMNS], summary),
        "By architecture": format_groups("Architecture", group_by_architecture(trials)),
        "By kind": format_groups("Kind", group_by_mutation(trials, lambda m: m.kind)),
        "By site": format_groups("Site", group_by_mutation(trials, lambda m: m.site)),
        "Method": format_method(trials, seed),
        "Versions": ", ".join(f"{name} {version(name)}" for name in packages) + ".",
    }
    return "\n\n".join(f"## {title}\n\n{body}" for title, body in sections.items())

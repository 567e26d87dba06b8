"""The cases, their sizes, and the comparison of each step's two times."""

from collections.abc import Callable

from tests.bench.breadth import histories, shapes
from tests.bench.breadth.stopwatch import Stopwatch
from tests.bench.meter import Sample
from tests.bench.project import Project
from tests.bench.report import Comparison, Medians
from tests.bench.workload import Trial, Workload, scaled

Case = Callable[[Stopwatch], None]

_ABOUT_TEN = 12
_NOISE_SECONDS = 0.05  # a ratio to less than this says nothing
_CASES: dict[Case, tuple[str, int]] = {  # with the larger size
    shapes.long_prompts: ("Prompts of {} characters", 100_000),
    shapes.long_answers: ("Answers of {} characters", 10_000_000),
    shapes.nesting: ("Groups {} deep", 200),
    shapes.stages: ("{} stages", 1_000),
    shapes.typed_answers: ("Typed answers of {} objects", 5_000),
    shapes.tool_loops: ("Tool loops of {} turns", 150),
    histories.many_calls: ("{} calls", 100_000),
    histories.many_resumes: ("{} resumes", 50),
    histories.many_runs: ("{} runs", 5_000),
}


def _trial(case: Case, title: str, size: int) -> Trial:
    def trial(project: Project) -> dict[str, Sample]:
        case(watch := Stopwatch(project, size))
        return {f"{title}: {step}": sample for step, sample in watch.samples.items()}

    return trial


def startup(scale: float) -> Workload:
    return Workload([_trial(histories.start_up, "One call", 1)], lambda medians: [])


def breadth(scale: float) -> Workload:
    trials, titles = [], []
    for case, (title, most) in _CASES.items():
        sizes = scaled(most, scale / 10), 10 * scaled(most, scale / 10)
        small, large = (title.format(f"{size:,}") for size in sizes)
        trials += [_trial(case, small, sizes[0]), _trial(case, large, sizes[1])]
        titles.append((small, large))

    def compare(medians: Medians) -> list[Comparison]:
        return [
            _comparison(row, medians[small + row.removeprefix(large)], medians[row])
            for small, large in titles
            for row in medians
            if row.startswith(f"{large}:")
        ]

    return Workload([], compare, once=trials)


def _comparison(row: str, small: Sample, large: Sample) -> Comparison:
    what = f"{row}. {large.seconds:.2f} s and {large.peak_bytes / 1e6:,.0f} MB / {small.seconds:.2f} s for a tenth"
    return Comparison(what, large.seconds / max(small.seconds, _NOISE_SECONDS), at_most=_ABOUT_TEN)

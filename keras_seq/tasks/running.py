"""What every task does around the loop: claim the folder, train, export, score and report."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from rich.console import Console

from keras_seq._startup import load_keras
from keras_seq.data.duplicates import Overlap
from keras_seq.errors import DivergedError, InputError
from keras_seq.runs import workers
from keras_seq.runs.folder import DEFAULT_PARENT, Record, RunFolder, how_to_resume
from keras_seq.tasks.exporting import export_at_end
from keras_seq.tasks.options import NOT_STORED, RunOptions
from keras_seq.tasks.result import Result
from keras_seq.tasks.trials import current_trial
from keras_seq.training.cluster import read_cluster

if TYPE_CHECKING:
    from keras_seq.runs.exporter import Exporter
    from keras_seq.training.board import Board
    from keras_seq.training.devices import Hardware
    from keras_seq.training.job import Job
    from keras_seq.training.loop import Outcome
    from keras_seq.training.team import Team

Options = TypeVar("Options", bound=RunOptions)


@dataclass(frozen=True)
class Plan:
    """A task's run, ready to start."""

    options: RunOptions  # with every default filled in
    job: "Job"
    predictor: Any
    held_out: Mapping[str, Callable[[], dict[str, float]]]  # by prefix, such as "val" and "test"
    notes: Sequence[str]  # lines about the data and the model, shown before training
    # Adds to TensorBoard at the last step, after the scores, and returns text for the terminal.
    report: Callable[["Board", int], str] = lambda board, step: ""
    # Stores what a trained model needs besides its weights, before it is exported and scored.
    finish: Callable[[RunFolder], None] = lambda folder: None
    exporter: "Exporter | None" = None
    overlaps: Mapping[str, Overlap] = field(default_factory=dict)  # by prefix


class Run(Generic[Options]):
    """Checks what it can before TensorFlow loads, and writes nothing before `execute`.

    Use it as a context manager: the devices that `hardware` chooses stay in force until its end.
    """

    def __init__(
        self, task: str, kind: type[Options], given: Mapping[str, Any], owns_model: bool = True
    ) -> None:
        self._task = task
        self._given = given
        self._owns_model = owns_model
        self.options = kind.of(given)
        self._cluster = read_cluster()
        self._scopes = ExitStack()
        self._earlier: Record | None = None
        self._fingerprints: dict[str, str] = {}

    def __enter__(self) -> Self:
        with self._scopes:
            self._open()
            self._scopes = self._scopes.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._scopes.__exit__(*failure)

    def _open(self) -> None:
        options, out = self.options, self.options.out
        if self._cluster.rank:
            out = self._scopes.enter_context(TemporaryDirectory())
        self.folder = RunFolder(out or DEFAULT_PARENT / self._task)
        if self._cluster.workers > 1:  # first, so that the others notice if the chief gives up
            workers.check_alike({"resume": options.resume}, self._team)
        if out:
            self.folder.check_idle()
            self.folder.check_free(reuse=options.resume or options.overwrite)
        if self._cluster.workers > 1 and options.resume:
            workers.copy_from_chief(self.folder, self._team)
        self._stamp = self.folder.stamp()
        if options.resume and self.folder.record.exists():
            self._earlier = self.folder.read()
            if self._earlier.task != self._task:
                raise InputError(f"{out} is a run of {self._earlier.task}. Choose another out.")
            self.options = options.resumed(self._given, self._earlier.options)

    @cached_property
    def _devices(self) -> tuple["Hardware", "Team"]:
        load_keras()
        from keras_seq.training.devices import training_on

        if self._cluster.workers > 1 and self._owns_model and self.options.verbose:
            role = f"worker {self._cluster.rank}" if self._cluster.rank else "the chief"
            waiting = f"Waiting for all {self._cluster.workers} workers in TF_CONFIG to start."
            print(f"This is {role}. {waiting}", file=sys.stderr, flush=True)
        scope = training_on(self.options.device, self._cluster, self._owns_model)
        return self._scopes.enter_context(scope)

    @property
    def _team(self) -> "Team":
        return self._devices[1]

    def hardware(self) -> "Hardware":
        """Load TensorFlow and choose the devices. Call it before building a model."""
        return self._devices[0]

    @property
    def chief(self) -> bool:
        return not self._cluster.rank

    @property
    def resuming(self) -> bool:
        return self._earlier is not None

    def use_data(self, fingerprints: dict[str, str]) -> None:
        if self._cluster.workers > 1:
            workers.check_alike({"data": fingerprints} | self.options.stored(), self._team)
        if self._earlier and self._earlier.data != fingerprints:
            raise InputError(
                f"The run in {self.folder.path} was trained on other data. Resume it with the same "
                "data, or train into another out."
            )
        self._fingerprints = fingerprints

    def execute(self, plan: Plan) -> Result:
        from keras_seq.runs.round_trip import check_round_trip
        from keras_seq.training.board import Board
        from keras_seq.training.loop import Loop
        from keras_seq.training.model_device import precision_of

        self._scopes.enter_context(precision_of(plan.job.model))
        trial = current_trial()
        plan = trial.revise(plan)
        options, team = plan.options, self._team
        verbose = options.verbose and team.chief
        unseen = dict.fromkeys(("lags", "samples", "pictures", "scores"), dict)
        job = plan.job if team.chief else replace(plan.job, **unseen)  # type: ignore[arg-type]
        folder = self.folder
        console = Console(stderr=True, quiet=not verbose, highlight=False)
        if self._earlier and self._earlier.training and not folder.checkpoint.exists():
            raise InputError(
                f"{folder.checkpoint} is missing, so the run cannot be resumed. Its best weights "
                "still open with keras_seq.load. Train into another out."
            )
        if not self.resuming and (not self._owns_model or _has_own_code(options)):
            check_round_trip(job.model, job.data)
        loop = Loop(job, team, folder.checkpoint if self.resuming else None)
        # Only now, so that runs started together get a name each.
        if team.chief and not options.out:
            folder = RunFolder.fresh(self._task)
        record = Record(self._task, options.stored(), self._fingerprints)
        record.overlap = {prefix: x.repeated for prefix, x in plan.overlaps.items()}
        with folder.locked():
            folder.check_free(reuse=options.resume or options.overwrite)
            if options.resume and folder.stamp() != self._stamp:
                raise InputError(f"Another run has just written to {folder.path}. Resume it again.")
            if loop.step:
                folder.write(record)
            else:
                folder.start(record)
            device = f"Device: {self.hardware().description}"
            if precision := record.options.get("precision"):
                device += f"; products in {precision}"
            watch = f"Watch it: tensorboard --logdir {folder.logs}"
            resumed = [f"Resuming after step {loop.step:,}"] if loop.step else []
            console.out(*plan.notes, device, *resumed, watch, sep="\n")
            with closing(Board(folder.logs, options.log_examples)) as board:
                board.options(record.options)
                outcome = loop.run(folder.model, folder.checkpoint, board, verbose)
                record.status = outcome.ending
                record.training = {x: y for x, y in vars(outcome).items() if x != "ending"}
                plan.finish(folder)
                exported, mismatch = export_at_end(plan.exporter if trial.export else None, folder)
                folder.write(record)
                if outcome.ending == "diverged":
                    raise DivergedError(_diverged(outcome, options, folder))
                for prefix, evaluate in plan.held_out.items():
                    # Test data is for the finished model alone.
                    if prefix != "test" or outcome.ending != "interrupted":
                        record.metrics |= _metrics(prefix, evaluate())
                folder.write(record)
                board.scalars(outcome.steps, {f"metrics/{x}": y for x, y in record.metrics.items()})
                report = plan.report(board, outcome.steps) if team.chief else ""
                if overlap := _overlap_report(plan.overlaps):
                    board.text(outcome.steps, "report/overlap", overlap)
        summary = _summary(outcome, record.metrics, folder, exported)
        console.out(*filter(None, [report, overlap]), summary, sep="\n")
        path = workers.chiefs_path(folder, team)  # also waits until the chief has written it
        if outcome.ending == "interrupted":
            raise KeyboardInterrupt
        if mismatch:
            raise mismatch
        return Result(record.metrics, path, plan.predictor)


def _has_own_code(options: RunOptions) -> bool:
    stored = options.stored()
    return NOT_STORED in str([stored.get("cell"), stored.get("cell_options")])


def _metrics(prefix: str, scores: dict[str, float]) -> dict[str, float]:
    """A score that nothing could be counted for is left out."""
    return {f"{prefix}_{name}": x for name, x in scores.items() if math.isfinite(x)}


def _overlap_report(overlaps: Mapping[str, Overlap]) -> str:
    parts = {"val": ("validation", "training"), "test": ("test", "training or validation")}
    return "\n".join(
        f"{overlap.repeated:,} of the {overlap.total:,} {parts[prefix][0]} {overlap.unit} are "
        f"also in the {parts[prefix][1]} data, which makes their score optimistic."
        for prefix, overlap in overlaps.items()
        if overlap.repeated
    )


def _summary(
    outcome: "Outcome", metrics: Mapping[str, float], folder: RunFolder, exported: str
) -> str:
    lines = [
        f"{outcome.ending.capitalize()} at step {outcome.steps:,}, after {outcome.seconds:.0f} s. "
        f"The best weights are from step {outcome.best_step:,}.",
        "  ".join(f"{name} {value:.4f}" for name, value in metrics.items()),
        f"Run: {folder.path}",
        exported,
    ]
    if outcome.ending == "interrupted":
        lines.append(how_to_resume(folder.path))
    return "\n".join(filter(None, lines))


def _diverged(outcome: "Outcome", options: RunOptions, folder: RunFolder) -> str:
    recurrent = hasattr(options, "truncation")
    cell = ", or with a bounded activation such as tanh in the cell" * recurrent
    return (
        f"The loss or its gradient was not finite at step {outcome.steps:,}, so training stopped. "
        f"{folder.path} holds the last good weights, from step {outcome.best_step:,}. Train again "
        f"with a learning_rate below {options.learning_rate:g}{cell}."
    )

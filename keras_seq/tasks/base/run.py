"""One run of a task, as stages: read, plan, train, export and evaluate."""

import math
import sys
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

from rich.console import Console

from keras_seq._startup import load_keras
from keras_seq.data.checks import warn
from keras_seq.errors import DivergedError, InputError
from keras_seq.runs import distributed, seen
from keras_seq.runs.folder import DEFAULT_PARENT, Record, RunFolder, format_resume_hint
from keras_seq.tasks.base import summary
from keras_seq.tasks.base.fine_tuning import InitOptions, load_pretrained
from keras_seq.tasks.base.options import NOT_STORED, RunOptions
from keras_seq.tasks.base.result import Result
from keras_seq.training.cluster import read_cluster

if TYPE_CHECKING:
    import numpy as np

    from keras_seq.tasks.base.splits import Splits
    from keras_seq.tasks.base.task import Plan, Task
    from keras_seq.training.devices import Hardware
    from keras_seq.training.loop import Loop, Outcome
    from keras_seq.training.workers import Workers

_COMPLETE = ("finished", "stopped early")


@dataclass(frozen=True)
class Setup:
    """What a plan may depend on, besides the data and the options."""

    hardware: "Hardware"
    resumed: RunFolder | None  # the run that this one goes on with
    # With `init`, the model to start from and its run. On resuming they are this run's own.
    pretrained: Any = None
    pretrained_run: RunFolder | None = None


class Run:
    """Checks what it can before TensorFlow loads, and writes nothing before `train`.

        with task.start(out="run") as run:
            data = run.read("book.txt")
            plan = run.plan(data)
            run.train(plan)
            metrics = run.evaluate(plan)
            run.export(plan)

    The devices stay chosen, and the folder stays locked, until the block ends.
    """

    def __init__(
        self, task: "Task[Any, Any]", given: Mapping[str, Any], owns_model: bool = True
    ) -> None:
        """Without `owns_model`, the user has built the model, with their own seed and strategy."""
        self.task = task
        self.options = task.options.from_dict(given)
        self._given = given
        self._owns_model = owns_model
        self._cluster = read_cluster()
        self._scopes = ExitStack()
        self._writing = ExitStack()  # from `train` on: the folder's lock and the logs
        self._earlier: Record | None = None  # of the run that is resumed
        self._outcome: Outcome | None = None

    def __enter__(self) -> Self:
        with self._scopes:
            self._open_folder()
            self._scopes = self._scopes.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._scopes.push(self._writing)
        self._scopes.__exit__(*failure)

    def execute(self, source: Any) -> Result:
        """Every stage in turn, and then the summary."""
        plan = self.plan(self.read(source))
        from keras_seq.export.checking import MismatchError

        mismatch, exported = None, ""
        try:
            outcome = self.train(plan)
        except DivergedError:
            if self._outcome:  # a closed-form fit that fails has no weights to export
                with suppress(MismatchError):  # the divergence is the error to report
                    self.export(plan)
            raise
        try:
            exported = self.export(plan)
        except MismatchError as error:  # it can wait until the run has its scores
            mismatch = error
        interrupted = outcome.ending == "interrupted"
        metrics = self.evaluate(plan, test=not interrupted)  # test data is for a finished model
        report = self.report(plan)
        self._writing.close()

        main = self.task.metrics_for(plan.evaluator.data, plan.options)
        self._say(
            report,
            summary.describe_training(outcome),
            summary.describe_metrics(metrics, [metric.name for metric in main]),
            f"Run: {self.folder.path}",
            exported,
            format_resume_hint(self.folder.path) if interrupted else "",
        )
        # The other workers wait here until the chief has written the run.
        path = distributed.broadcast_run_path(self.folder, self._workers)
        if interrupted:
            raise KeyboardInterrupt
        if mismatch:
            raise mismatch
        if self._workers.chief:
            self.task.save_outputs(plan.evaluator.predictor, plan.options)
        return Result(metrics, path, plan.evaluator.predictor)

    def read(self, source: Any) -> "Splits[Any]":
        """Read and split the data."""
        if source is None and not self.task.has_default_data:
            name = self.task.name
            raise InputError(f"{name} has no built-in data. Give data, such as a file's name.")
        return self.task.read(source, self.options)

    def plan(self, data: "Splits[Any]") -> "Plan":
        """Load TensorFlow, choose the devices, and build the model and its batches."""
        if self._cluster.workers > 1:
            settings = {"data": data.fingerprints} | self.options.stored()
            distributed.check_workers_agree(settings, self._workers)
        if self._earlier and self._earlier.data != data.fingerprints:
            raise InputError(
                f"The run in {self.folder.path} was trained on other data. Resume it with the same "
                "data, or train into another out."
            )
        hardware, resumed = self.choose_devices(), self.folder if self._earlier else None
        setup = Setup(hardware, resumed, *load_pretrained(self._init, resumed))
        from keras_seq.training.random_state import seed_generators

        if self._owns_model:
            seed_generators(self.options.seed)
        return self.task.plan(data, self.options, setup)

    def train(
        self,
        plan: "Plan",
        on_step: Callable[[float], None] = lambda spent: None,
        previews: bool = True,
    ) -> "Outcome":
        """Train, and leave the best weights in the model and in the run folder.

        Args:
            plan: From `plan`.
            on_step: Is called before each step, with the share of the budget that is spent.
            previews: Log samples, pictures and gradients to TensorBoard as training goes.

        Raises:
            DivergedError: The loss was not finite. The run holds the last good weights.
        """
        from keras_seq.training.summary_writer import SummaryWriter

        if self._outcome:
            raise InputError("This run has been trained. To go on, start another with resume=True.")
        loop = self._make_loop(plan, previews and self._workers.chief)
        self._claim_folder(plan, resumed=bool(loop.step))
        folder, record = self.folder, self.record
        precision = record.options.get("precision")
        self._say(
            *plan.notes,
            f"Device: {self.choose_devices().description}"
            + (", with bfloat16 products" if precision == "bfloat16" else ""),
            f"Fine-tuning {self._init}" if self._init else "",
            f"Resuming after step {loop.step:,}" if loop.step else "",
            f"Watch it: tensorboard --logdir {folder.logs}",
        )
        writer = SummaryWriter(folder.logs, plan.options.log_examples)
        self._writer = self._writing.enter_context(closing(writer))
        writer.options(record.options)
        outcome = loop.run(folder.model, folder.checkpoint, writer, self._verbose, on_step)
        self._outcome = self._record_outcome(outcome)
        plan.evaluator.finish(folder)
        if outcome.ending in _COMPLETE:
            plan.evaluator.score_before_refit(outcome.best_step)
            self._outcome = outcome = self._refit(plan, outcome, folder.model)
        # Not yet, since a kill before the export would leave an old one under a finished record.
        self._writing.push(self._write_record)
        if outcome.ending == "diverged":
            raise DivergedError(summary.explain_divergence(outcome, plan.options, folder.path))
        return outcome

    def train_in_memory(self, plan: "Plan") -> None:
        """Reach the weights that `train` does, but write and score nothing. No stage can follow.

        It is for a task whose trained model needs nothing from its evaluator's `finish`.
        """
        loop = self._make_loop(plan, previews=False)
        self.record = self._make_record(plan)
        self._say(*plan.notes)
        outcome = self._record_outcome(loop.run(verbose=self._verbose))
        if outcome.ending in _COMPLETE:
            outcome = self._refit(plan, outcome, None)
        if outcome.ending == "interrupted":
            raise KeyboardInterrupt
        if outcome.ending == "diverged":
            raise DivergedError(summary.explain_divergence(outcome, plan.options, None))
        self._say(summary.describe_training(outcome))

    def make_seen_filters(self, plan: "Plan") -> list["np.ndarray"]:
        """What this run and the runs that it starts from have seen, for a later `init`."""
        options, keys = plan.options, plan.evaluator.data.keys
        if not keys:
            return []
        earlier = options.read_seen_filters() if isinstance(options, InitOptions) else []
        return [*earlier, seen.make_filter([*keys["train"], *keys.get("val", ())])]

    def export(self, plan: "Plan") -> str:
        """Write the SavedModel if it answers as the model does. Returns a line that says so."""
        from keras_seq.export import saved_model

        self._require_outcome("export")
        if not self.task.implements("exporter"):
            return ""
        exporter = self.task.exporter(plan.evaluator.predictor)
        exporter.use_examples(plan.evaluator.data.export_examples, self.folder)
        check = saved_model.export(self.folder.export, exporter)
        for older in [self.folder.onnx, *self.folder.export.parent.glob("litert*")]:
            if (older / "model.json").exists():  # from before the run was resumed
                warn(f"{older} still has the earlier weights. Run keras-seq export again.")
        return f"SavedModel: {self.folder.export}, {saved_model.describe_check(check)}"

    def evaluate(self, plan: "Plan", test: bool = True) -> dict[str, float]:
        """Score the validation data, and with `test` the test data. The run stores the metrics."""
        step, metrics = self._require_outcome("evaluate").steps, self.record.metrics
        self.folder.write(self.record)
        for part in plan.evaluator.parts:
            if test or part != "test":
                scores = plan.evaluator.score(part)
                if part == "val":
                    self._check_metrics(plan, scores)
                # A score that nothing could be counted for is left out.
                metrics |= {f"{part}_{x}": float(y) for x, y in scores.items() if math.isfinite(y)}
        self.folder.write(self.record)
        self._writer.scalars(step, {f"metrics/{name}": x for name, x in metrics.items()})
        return metrics

    def report(self, plan: "Plan") -> str:
        """Write the reports and the pictures of `evaluate` to TensorBoard, and return the text."""
        step = self._require_outcome("report").steps
        report = plan.evaluator.log(self._writer, step) if self._workers.chief else ""
        if overlaps := summary.describe_overlaps(plan.evaluator.data.overlaps):
            self._writer.text(step, "report/overlap", overlaps)
        return "\n".join(filter(None, [report, overlaps]))

    def choose_devices(self) -> "Hardware":
        """Load TensorFlow and choose the devices, unless that has been done. `plan` calls it."""
        return self._devices[0]

    @cached_property
    def _devices(self) -> tuple["Hardware", "Workers"]:
        load_keras()
        from keras_seq.training.devices import training_scope

        if self._cluster.workers > 1 and self._owns_model and self.options.verbose:
            role = f"worker {self._cluster.rank}" if self._cluster.rank else "the chief"
            waiting = f"Waiting for all {self._cluster.workers} workers in TF_CONFIG to start."
            print(f"This is {role}. {waiting}", file=sys.stderr, flush=True)
        scope = training_scope(self.options.device, self._cluster, self._owns_model)
        return self._scopes.enter_context(scope)

    @property
    def _workers(self) -> "Workers":
        return self._devices[1]

    @property
    def _init(self) -> str | Path | None:
        return self.options.init if isinstance(self.options, InitOptions) else None

    @property
    def _verbose(self) -> bool:
        return self.options.verbose and self._workers.chief

    def _say(self, *lines: str) -> None:
        console = Console(stderr=True, quiet=not self._verbose, highlight=False)
        console.out(*filter(None, lines), sep="\n")

    def _require_outcome(self, stage: str) -> "Outcome":
        if self._outcome is None:
            raise InputError(f"{stage} needs a trained model. Call train first.")
        return self._outcome

    def _check_metrics(self, plan: "Plan", scores: Mapping[str, float]) -> None:
        """Only a warning, so that a task's author does not lose the run."""
        declared = self.task.metrics_for(plan.evaluator.data, plan.options)
        if declared and declared[0].name not in scores:
            warnings.warn(
                f"The first metric of {self.task.name} is {declared[0].name!r}, but its report has "
                f"only {', '.join(scores)}. Give both the same name.",
                stacklevel=2,
            )

    def _open_folder(self) -> None:
        options, out = self.options, self.options.out
        if self._cluster.rank:
            out = self._scopes.enter_context(TemporaryDirectory())
        self.folder = RunFolder(out or DEFAULT_PARENT / self.task.name)
        if self._cluster.workers > 1:  # first, so that the others notice if the chief gives up
            distributed.check_workers_agree({"resume": options.resume}, self._workers)
        if out:
            self.folder.check_idle()
            self.folder.check_free(reuse=options.resume or options.overwrite)
        if self._cluster.workers > 1 and options.resume:
            distributed.copy_from_chief(self.folder, self._workers)
        self._stamp = self.folder.get_modification_times()
        if options.resume and self.folder.record.exists():
            self._earlier = self.folder.read()
            if self._earlier.task != self.task.name:
                raise InputError(f"{out} is a run of {self._earlier.task}. Choose another out.")
            self.options = options.for_resuming(self._given, self._earlier.options)
        else:
            self.options = replace(options, **options.inherit(self.task.name, self._given))

    def _make_loop(self, plan: "Plan", previews: bool) -> "Loop":
        from keras_seq.runs.round_trip import check_round_trip
        from keras_seq.training.loop import Loop
        from keras_seq.training.model_device import model_precision_scope

        job, checkpoint = plan.job, self.folder.checkpoint
        self._scopes.enter_context(model_precision_scope(job.model))
        if not previews:
            job = replace(job, lags=dict, samples=dict, pictures=dict, scores=dict)
        if self._earlier and self._earlier.training and not checkpoint.exists():
            raise InputError(
                f"{checkpoint} is missing, so the run cannot be resumed. Its best weights still "
                "open with keras_seq.load. Train into another out."
            )
        if not self._earlier and (not self._owns_model or _has_own_cell(plan.options)):
            check_round_trip(job.model, job.data)
        job = replace(job, pretrained=bool(self._init))
        return Loop(job, self._workers, checkpoint if self._earlier else None)

    def _refit(self, plan: "Plan", outcome: "Outcome", model_path: Path | None) -> "Outcome":
        """It leaves the run's checkpoint and logs alone, so resuming repeats it."""
        from keras_seq.training.loop import Loop

        if job := plan.evaluator.make_refit_job(outcome.best_step):
            self._say("Training on the validation data too")
            refit = Loop(job, self._workers, None).run(model_path, verbose=self._verbose)
            if refit.ending == "interrupted":
                return self._record_outcome(replace(outcome, ending="interrupted"))
        return outcome

    def _make_record(self, plan: "Plan") -> Record:
        data = plan.evaluator.data
        overlap = {part: overlap.repeated for part, overlap in data.overlaps.items()}
        return Record(self.task.name, plan.options.stored(), data.fingerprints, overlap=overlap)

    def _record_outcome(self, outcome: "Outcome") -> "Outcome":
        self.record.status = outcome.ending
        self.record.training = {name: x for name, x in vars(outcome).items() if name != "ending"}
        return outcome

    def _claim_folder(self, plan: "Plan", resumed: bool) -> None:
        options = plan.options
        if self._workers.chief and not options.out:  # only now, so that each run gets its own name
            self.folder = RunFolder.create_unique(self.task.name)
        self.record = self._make_record(plan)
        self._writing.enter_context(self.folder.locked())
        self.folder.check_free(reuse=options.resume or options.overwrite)
        if options.resume and self.folder.get_modification_times() != self._stamp:
            path = self.folder.path
            raise InputError(f"Another run has just written to {path}. Resume it again.")
        if resumed:
            self.folder.write(self.record)
            return
        filters = self.make_seen_filters(plan)
        self.folder.start(self.record)
        if filters:
            seen.save_filters(self.folder.seen, filters)

    def _write_record(self, failure: type[BaseException] | None, *_: Any) -> None:
        if failure in (None, DivergedError):
            self.folder.write(self.record)


def _has_own_cell(options: RunOptions) -> bool:
    stored = options.stored()
    return NOT_STORED in str([stored.get("cell"), stored.get("cell_options")])

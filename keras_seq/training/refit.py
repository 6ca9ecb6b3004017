"""A last, short training after the best weights have been chosen."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from keras_seq.training.job import Job
from keras_seq.training.loop import Loop, Outcome
from keras_seq.training.summary_writer import SummaryWriter
from keras_seq.training.workers import Workers


def refit(job: Job, workers: Workers, model_path: Path, verbose: bool) -> Outcome:
    """It leaves the run's checkpoint and logs alone, so resuming repeats it."""
    with TemporaryDirectory() as scratch, closing(SummaryWriter(Path(scratch), False)) as writer:
        checkpoint = Path(scratch, "latest.npz")
        return Loop(job, workers, None).run(model_path, checkpoint, writer, verbose)

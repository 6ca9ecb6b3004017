"""An epoch on UNIPEN's training words, beside the same network in PyTorch with its CTC loss.

Ours is the whole step, from raw points, with AdamW and with the default, SOAP. PyTorch is handed
the same batches as finished frames, and uses AdamW. Compilation is not timed.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace

import task_settings  # noqa: F401

# isort: split
import numpy as np
import torch
from runs import RECIPES
from timing import machine, print_table
from torch import nn
from torch.nn.utils import rnn

from keras_seq.tasks.base.recipes import read_recipe
from keras_seq.tasks.base.task import Setup
from keras_seq.tasks.handwriting import Options
from keras_seq.training.cluster import read_cluster
from keras_seq.training.devices import training_scope

TURN, RATE = 20, 0.002  # batches that one contender takes before the next


def torch_step(options: Options, model: object, packed: bool) -> Callable[..., None]:
    """Unpacked, the backward direction reads padding first, so results depend on the batch."""
    features, width = model.front.kernel.shape
    front = nn.Sequential(nn.Linear(features, width), nn.SiLU())
    cells = {"lstm": nn.LSTM, "gru": nn.GRU}[options.cell](
        width, options.units, options.layers, dropout=options.dropout, bidirectional=True
    )
    readout = nn.Sequential(nn.Dropout(options.dropout), nn.Linear(*model.readout.kernel.shape))
    weights = list(nn.ModuleList([front, cells, readout]).parameters())
    optimizer = torch.optim.AdamW(weights, RATE, fused=True)

    def step(frames: torch.Tensor, counts: torch.Tensor, tokens: torch.Tensor) -> None:
        values = front(frames)
        if packed:
            values = rnn.pack_padded_sequence(values, counts, enforce_sorted=False)
            values = rnn.pad_packed_sequence(cells(values)[0])[0]
        else:
            values = cells(values)[0]
        logs, lengths = readout(values).log_softmax(-1), (tokens > 0).sum(1)
        loss = nn.functional.ctc_loss(logs, tokens, counts, lengths, 0, "sum", True) / len(counts)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()

    return step


def main(max_batches: int | None) -> None:
    task, arguments = read_recipe(RECIPES / "handwriting_unipen_words.toml")
    data, options = arguments.pop("data"), replace(Options(**arguments), language_model=None)
    with training_scope("cpu", read_cluster(), True) as (hardware, workers):
        splits = task.read(data, options)
        plan, default = (
            task.plan(splits, replace(options, optimizer=name), Setup(hardware, None))
            for name in ("adamw", "soap")
        )
        train_step, model = plan.job.learner(), plan.job.model
        train_steps = train_step, default.job.learner()
        peers = [torch_step(plan.options, model, packed) for packed in (True, False)]

        def turn(steps: range) -> list[float]:
            ready = []
            for batch, _ in map(plan.job.data.batch, steps):
                frames, mask = (x.numpy() for x in model.compute_frames(batch.inputs))
                counts = mask.sum(axis=1)
                ready.append([*map(torch.tensor, (frames.swapaxes(0, 1), counts, batch.targets))])
            marks = []
            for ours in train_steps:
                marks.append(time.perf_counter())
                for step in steps:
                    ours.run_step(step, RATE, workers)
            for peer in peers:
                marks.append(time.perf_counter())
                for batch in ready:
                    peer(*batch)
            return list(np.diff([*marks, time.perf_counter()]))

        turn(range(TURN))
        steps = range(train_step.steps_per_epoch)[:max_batches]
        seconds = np.sum([turn(steps[x : x + TURN]) for x in steps[::TURN]], axis=0)
    names = "keras_seq, AdamW", "keras_seq, SOAP", "PyTorch, packed", "PyTorch, padded"
    rows = [[x, f"{y:.1f}", f"{y / seconds[0]:.2f}"] for x, y in zip(names, seconds, strict=True)]
    print_table(["Trainer", "Seconds", "Times the first"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, help="time only this many")
    print(machine())
    main(parser.parse_args().batches)

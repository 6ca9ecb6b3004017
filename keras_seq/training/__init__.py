"""The training loop and its parts: batches, steps, schedule, checkpoints and TensorBoard."""

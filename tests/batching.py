"""TensorFlow Serving's batching, as in its `batching_session.cc` and `batching_util.cc`."""

import numpy as np


class ServerError(Exception):
    """The server would refuse these requests by itself."""


def batched(call, name, requests, pad=True, spare_rows=1):
    """Each request's outputs from one call. `spare_rows` stands for `allowed_batch_sizes`."""
    requests = [{x: np.asarray(y) for x, y in request.items()} for request in requests]
    sizes = list(map(_batch_size, requests))
    merged = {}
    for key in requests[0]:
        tensors = [request[key] for request in requests]
        largest = np.max([x.shape[1:] for x in tensors], axis=0).astype(int)
        if not pad and len({x.shape[1:] for x in tensors}) > 1:
            raise ServerError("The shapes differ, and padding is turned off.")
        tensors = [_padded(x, largest) for x in tensors]
        merged[key] = np.concatenate([*tensors, *[tensors[-1][:1]] * spare_rows])
    outputs = call(name, **merged)
    if any(x.shape[:1] != (sum(sizes) + spare_rows,) for x in outputs.values()):
        raise ServerError("An output does not have a row for each row of the inputs.")
    ends = np.cumsum(sizes)
    return [
        {key: values[end - size : end] for key, values in outputs.items()}
        for size, end in zip(sizes, ends, strict=True)
    ]


def _batch_size(request):
    sizes = {x.shape[:1] for x in request.values()}
    if len(sizes) != 1 or () in sizes:
        raise ServerError("The inputs must all have a first axis, and of one size.")
    return sizes.pop()[0]


def _padded(tensor, sizes):
    """At the end of every axis but the first, with the whole tensor's first element."""
    if tensor.shape[1:] == tuple(sizes):
        return tensor
    if not tensor.size:
        raise ServerError("An empty tensor cannot be padded.")
    padded = np.full((len(tensor), *sizes), tensor.flat[0], tensor.dtype)
    padded[tuple(map(slice, tensor.shape))] = tensor
    return padded

"""Chooses the devices and the `tf.distribute` strategy for training or loading a model."""

import functools
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import keras
import tensorflow as tf

from keras_seq._compat import fresh_keras_names
from keras_seq._extras import install_advice
from keras_seq._gpu import grow_memory
from keras_seq._tensorflow_log import skip_onednn_notice
from keras_seq.errors import InputError
from keras_seq.layers import engine
from keras_seq.training.cluster import Cluster
from keras_seq.training.progress import fatal_interrupt
from keras_seq.training.random_state import forked_generators
from keras_seq.training.workers import Workers

_LOST_WORKER_ERRORS = (
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
    tf.errors.UnavailableError,
)


@dataclass(frozen=True)
class Hardware:
    """The chief's hardware. Every worker gets it, so that all derive the same defaults."""

    gpu: bool
    cores: int
    bfloat16: bool  # whether bfloat16 trains faster. Never on a GPU: cuDNN computes it as float32
    replicas: int
    description: str

    def round_batch_size(self, rows: int) -> int:
        """Round a batch size up to a multiple of the number of replicas."""
        return -(-rows // self.replicas) * self.replicas


@contextmanager
def training_scope(
    device: str, cluster: Cluster, owns_model: bool
) -> Iterator[tuple[Hardware, Workers]]:
    """Enter the device or the strategy to build and train a model under.

    Without `owns_model`, the user has built the model, under their own strategy if any.
    """
    gpu = _choose_gpu(device)
    with ExitStack() as scopes:
        scopes.enter_context(engine.override_mode(gpu=gpu))
        scopes.enter_context(_explaining_errors(cluster))
        if not tf.distribute.has_strategy():
            scopes.enter_context(_device_scope(device, gpu, cluster, owns_model))
        skip_onednn_notice()
        if owns_model:  # a user's own model draws from the user's generators, as under `fit`
            scopes.enter_context(forked_generators())
            scopes.enter_context(fresh_keras_names())
            scopes.enter_context(float32_policy())
        strategy = tf.distribute.get_strategy()
        workers = Workers(strategy, cluster)
        cores, bfloat16 = workers.broadcast(
            [os.cpu_count() or 1, not gpu and _bfloat16_is_faster()]
        )
        replicas = strategy.num_replicas_in_sync
        parts = [f"GPU {_gpu_name()}" if gpu else f"CPU with {cores:.0f} cores"]
        if replicas > 1:
            parts.append(f"{replicas} replicas")
        if cluster.workers > 1:
            parts.append(f"{cluster.workers} workers")
        yield Hardware(gpu, int(cores), bool(bfloat16), replicas, ", ".join(parts)), workers


@contextmanager
def loading_scope(device: str) -> Iterator[None]:
    """Enter the device to load a trained model on."""
    gpu = _choose_gpu(device)
    skip_onednn_notice()
    with engine.override_mode(gpu=gpu), tf.device("CPU:0") if device == "cpu" else nullcontext():
        yield


@contextmanager
def float32_policy() -> Iterator[None]:
    """Ignore the caller's global dtype policy, since a task's model follows `precision`."""
    original = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(original)


def _choose_gpu(device: str) -> bool:
    """Whether to use a GPU for this `device` option."""
    visible = bool(tf.config.get_visible_devices("GPU"))
    if device == "gpu" and not visible:
        raise InputError(
            "device='gpu' was asked for, and TensorFlow sees no GPU. Leave device out to use the "
            "CPU. Otherwise check nvidia-smi and CUDA_VISIBLE_DEVICES, and that TensorFlow has its "
            f"CUDA libraries. {install_advice('gpu')}"
        )
    grow_memory()  # with device='cpu' too, since TensorFlow's first op sets up every visible GPU
    return visible and device != "cpu"


def _gpu_name() -> str:
    first = tf.config.get_visible_devices("GPU")[0]
    return tf.config.experimental.get_device_details(first).get("device_name", "")


def _device_scope(
    device: str, gpu: bool, cluster: Cluster, owns_model: bool
) -> AbstractContextManager[object]:
    if not owns_model and (cluster.workers > 1 or device == "all"):
        kind = "MultiWorkerMirroredStrategy" if cluster.workers > 1 else "MirroredStrategy"
        cause = "TF_CONFIG lists several workers" if cluster.workers > 1 else "device is 'all'"
        raise InputError(
            f"{cause}, and the model belongs to no strategy. Build it, and call train, inside "
            f"tf.distribute.{kind}().scope()."
        )
    if cluster.workers > 1:
        if tf.config.get_visible_devices("GPU") and not gpu:
            raise InputError("Workers use all their GPUs. Hide them with CUDA_VISIBLE_DEVICES=''.")
        return _join_cluster().scope()
    if device == "all":
        return _get_mirrored_strategy(gpu).scope()
    return tf.device("CPU:0") if device == "cpu" else nullcontext()


@functools.cache  # the collective operations of two such strategies would get each other's keys
def _get_mirrored_strategy(gpu: bool) -> tf.distribute.Strategy:
    devices = tf.config.list_logical_devices("GPU" if gpu else "CPU")
    return tf.distribute.MirroredStrategy(
        devices, None if gpu else tf.distribute.ReductionToOneDevice()
    )


@functools.cache  # a process can join only once
def _join_cluster() -> tf.distribute.Strategy:
    try:
        with fatal_interrupt():
            return tf.distribute.MultiWorkerMirroredStrategy()
    except RuntimeError as error:
        raise InputError(
            "TF_CONFIG lists several workers, but this program has used TensorFlow already, and "
            "can no longer join them. Start the run before any other use of TensorFlow."
        ) from error
    except (tf.errors.OpError, ValueError) as error:
        raise InputError(
            f"Cannot join the workers in TF_CONFIG: {_first_line(error)}. Check that each address "
            "is right, that this worker's port is free, and that every worker has been started."
        ) from error


def _bfloat16_is_faster() -> bool:
    """Intel's processors gain from bfloat16 through AMX, which the native code does not use."""
    info = Path("/proc/cpuinfo")
    return info.exists() and all(x in info.read_text() for x in ("avx512_bf16", "AuthenticAMD"))


@contextmanager
def _explaining_errors(cluster: Cluster) -> Iterator[None]:
    try:
        yield
    except (tf.errors.ResourceExhaustedError, MemoryError) as error:
        raise InputError(
            "The run ran out of memory. Lower units, batch_size or truncation. For long sequences, "
            "also try recompute, with which the run can resume from its last checkpoint."
        ) from error
    except _LOST_WORKER_ERRORS as error:
        if cluster.workers == 1:
            raise
        raise InputError(
            "Another worker has stopped: see its output, and fix any cause that it names. Start "
            "every worker again, with resume set to continue from the last checkpoint."
        ) from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300].rstrip(".")

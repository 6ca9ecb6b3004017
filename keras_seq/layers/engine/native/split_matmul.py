"""Splits the columns of each product between two cores, when a batch is too small to shard.

Each core then keeps its half of the weights in its own cache. The two communicate through a
mailbox, which holds a status and the arguments of `multiply`. If the helper has not started its
half in time, the caller computes it. So a busy machine causes no waiting, and the result is the
same either way.
"""

from llvmlite import ir

from keras_seq.layers.engine.native.builder import FLOAT_BYTES, I64, Builder, Value
from keras_seq.layers.engine.native.target import Target

IDLE, POSTED, RUNNING, CLOSED = range(4)
MIN_WEIGHTS = 1 << 16  # a smaller product takes less time than signalling the other core
MAILBOX_WORDS = 16


def write_routines(module: ir.Module, target: Target) -> None:
    _write_multiply_shared(module, target)
    _write_helper_loop(module, target)


def _write_multiply_shared(module: ir.Module, target: Target) -> None:
    """The routine takes a mailbox's address (or 0), and then the arguments of `multiply`."""
    multiply = module.globals["multiply"]
    code = Builder(module, "multiply_shared", 1 + len(multiply.args))
    mailbox, *arguments = code.arguments
    c, b, b_panel, vectors, depth = (arguments[index] for index in (0, 5, 7, 9, 10))
    small = vectors * depth * target.lanes < MIN_WEIGHTS
    with code.if_then((mailbox.equals(0) | small).ir):
        code.call(multiply, [x.ir for x in arguments])
        code.ret_void()
    panels = vectors // (2 * target.panel_vectors)
    first_half, second_half = list(arguments), list(arguments)
    first_half[9] = panels * target.panel_vectors
    second_half[9] = vectors - panels * target.panel_vectors
    second_half[0], second_half[5] = c + panels * (target.panel * FLOAT_BYTES), b + panels * b_panel
    for index, argument in enumerate(second_half, start=1):
        code.write(mailbox + 8 * index, argument)
    _store_status(mailbox, POSTED)
    code.call(multiply, [x.ir for x in first_half])
    with code.if_then(_swap_status(mailbox, POSTED, IDLE).ir):
        code.call(multiply, [x.ir for x in second_half])
    with code.infinite_loop(), code.if_then(_load_status(mailbox).equals(IDLE).ir):
        code.ret_void()


def _write_helper_loop(module: ir.Module, target: Target) -> None:
    """The routine computes the products that are posted to a mailbox, until that is closed."""
    multiply, code = module.globals["multiply"], Builder(module, "assist", 1)
    (mailbox,), closed = code.arguments, code.append_basic_block()
    with code.flush_denormals(target.x86):
        with code.infinite_loop():
            status = _load_status(mailbox)
            with code.if_then(status.equals(CLOSED).ir):
                code.branch(closed)
            with (
                code.if_then(status.equals(POSTED).ir),
                code.if_then(_swap_status(mailbox, POSTED, RUNNING).ir),
            ):
                count = len(multiply.args)
                code.call(multiply, [code.read_int64(mailbox, 1 + x).ir for x in range(count)])
                _store_status(mailbox, IDLE)
            if target.x86:
                code.intrinsic("llvm.x86.sse2.pause", ir.VoidType())
        code.position_at_end(closed)
    code.ret_void()


def _load_status(mailbox: Value) -> Value:
    code = mailbox.builder
    return Value(code, code.load_atomic(_status_pointer(mailbox), "acquire", 8))


def _store_status(mailbox: Value, status: int) -> None:
    mailbox.builder.store_atomic(I64(status), _status_pointer(mailbox), "release", 8)


def _swap_status(mailbox: Value, old: int, new: int) -> Value:
    """Compare and swap. The result is true if the status was `old`."""
    code = mailbox.builder
    result = code.cmpxchg(_status_pointer(mailbox), I64(old), I64(new), "acq_rel", "acquire")
    return Value(code, code.extract_value(result, 1))


def _status_pointer(mailbox: Value) -> ir.Value:
    return mailbox.builder.inttoptr(mailbox.ir, I64.as_pointer())

"""Lets a second core take half the columns of each product, when a batch is too small to split.

Each core then keeps its half of the weights in its own cache. The two meet in a mailbox: a status,
and then the arguments of `multiply`. The caller takes back a half that has not been started, so
a busy machine costs no waiting, and the result is the same whoever computes it.
"""

from llvmlite import ir

from keras_seq.layers.engine.native.builder import FLOAT_BYTES, I64, Builder, Value
from keras_seq.layers.engine.native.target import Target

IDLE, POSTED, RUNNING, CLOSED = range(4)
MIN_WEIGHTS = 1 << 16  # a smaller product is done before the other core has heard of it
MAILBOX_WORDS = 16


def write_routines(module: ir.Module, target: Target) -> None:
    _multiply_shared(module, target)
    _assist(module, target)


def _multiply_shared(module: ir.Module, target: Target) -> None:
    """Takes a mailbox or 0, and the arguments of `multiply`."""
    multiply = module.globals["multiply"]
    code = Builder(module, "multiply_shared", 1 + len(multiply.args))
    mailbox, *whole = code.arguments
    c, b, b_panel, vectors, depth = (whole[index] for index in (0, 5, 7, 9, 10))
    small = vectors * depth * target.lanes < MIN_WEIGHTS
    with code.if_then((mailbox.equals(0) | small).ir):
        code.call(multiply, [x.ir for x in whole])
        code.ret_void()
    panels = vectors // (2 * target.panel_vectors)
    own, other = list(whole), list(whole)
    own[9], other[9] = panels * target.panel_vectors, vectors - panels * target.panel_vectors
    other[0], other[5] = c + panels * (target.panel * FLOAT_BYTES), b + panels * b_panel
    for index, argument in enumerate(other, start=1):
        code.write(mailbox + 8 * index, argument)
    _set_status(mailbox, POSTED)
    code.call(multiply, [x.ir for x in own])
    with code.if_then(_change_status(mailbox, POSTED, IDLE).ir):
        code.call(multiply, [x.ir for x in other])
    with code.forever(), code.if_then(_status(mailbox).equals(IDLE).ir):
        code.ret_void()


def _assist(module: ir.Module, target: Target) -> None:
    """Computes what is posted to a mailbox, until that is closed."""
    multiply, code = module.globals["multiply"], Builder(module, "assist", 1)
    (mailbox,), closed = code.arguments, code.append_basic_block()
    with code.flushing_denormals(target.x86):
        with code.forever():
            status = _status(mailbox)
            with code.if_then(status.equals(CLOSED).ir):
                code.branch(closed)
            with (
                code.if_then(status.equals(POSTED).ir),
                code.if_then(_change_status(mailbox, POSTED, RUNNING).ir),
            ):
                count = len(multiply.args)
                code.call(multiply, [code.element(mailbox, 1 + x).ir for x in range(count)])
                _set_status(mailbox, IDLE)
            if target.x86:
                code.intrinsic("llvm.x86.sse2.pause", ir.VoidType())
        code.position_at_end(closed)
    code.ret_void()


def _status(mailbox: Value) -> Value:
    code = mailbox.builder
    return Value(code, code.load_atomic(_pointer(mailbox), "acquire", 8))


def _set_status(mailbox: Value, status: int) -> None:
    mailbox.builder.store_atomic(I64(status), _pointer(mailbox), "release", 8)


def _change_status(mailbox: Value, old: int, new: int) -> Value:
    """Whether it was `old`."""
    code = mailbox.builder
    result = code.cmpxchg(_pointer(mailbox), I64(old), I64(new), "acq_rel", "acquire")
    return Value(code, code.extract_value(result, 1))


def _pointer(mailbox: Value) -> ir.Value:
    return mailbox.builder.inttoptr(mailbox.ir, I64.as_pointer())

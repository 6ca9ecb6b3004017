"""Writes LLVM IR with Python's operators and `with` blocks. Addresses are 64-bit integers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

FLOAT_BYTES, LINE_BYTES = 4, 64
F32, I32, I64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_FLUSH_DENORMALS = 0x8040  # the FTZ and DAZ bits of x86's MXCSR


def floats(count: int) -> ir.VectorType:
    return ir.VectorType(F32, count)


def _arithmetic(whole: str, real: str = "", swapped: bool = False) -> Any:
    def method(self: "Value", other: "Number") -> "Value":
        args = [self.ir, self.like(other).ir][:: -1 if swapped else 1]
        if self.real:  # "contract" allows fused multiply-adds, and keeps NaN and infinity
            return Value(self.builder, getattr(self.builder, real)(*args, flags=["contract"]))
        return Value(self.builder, getattr(self.builder, whole)(*args))

    return method


def _comparison(symbol: str) -> Any:
    def method(self: "Value", other: "Number") -> "Value":
        compare = self.builder.fcmp_ordered if self.real else self.builder.icmp_signed
        return Value(self.builder, compare(symbol, self.ir, self.like(other).ir))

    return method


class Value:
    """A scalar or a vector in the code being written."""

    def __init__(self, builder: "Builder", value: ir.Value) -> None:
        self.builder, self.ir, self.type = builder, value, value.type
        self.real = getattr(self.type, "element", self.type) == F32

    def like(self, other: "Number") -> "Value":
        return other if isinstance(other, Value) else self.builder.constant(other, self.type)

    def cast(self, instruction: str, element: ir.Type) -> "Value":
        """Convert each element, with an instruction such as "bitcast" or "sitofp"."""
        vector = isinstance(self.type, ir.VectorType)
        kind = ir.VectorType(element, self.type.count) if vector else element
        return Value(self.builder, getattr(self.builder, instruction)(self.ir, kind))

    def select(self, chosen: "Number", otherwise: "Number") -> "Value":
        """One of the two must be a `Value`."""
        typed = next(x for x in (chosen, otherwise) if isinstance(x, Value))
        args = self.ir, typed.like(chosen).ir, typed.like(otherwise).ir
        return Value(self.builder, self.builder.select(*args))

    def clamp(self, least: "Number", most: "Number") -> "Value":
        """NaN stays NaN."""
        capped = (self > most).select(most, self)
        return (capped < least).select(least, capped)

    def shuffle(self, other: "Value", lanes: Sequence[int]) -> "Value":
        mask = ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes))
        return Value(self.builder, self.builder.shuffle_vector(self.ir, other.ir, mask))

    def splat(self, count: int) -> "Value":
        """Repeat the first lane."""
        return self.shuffle(self, [0] * count)

    __add__, __radd__ = _arithmetic("add", "fadd"), _arithmetic("add", "fadd")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", swapped=True)
    __mul__, __rmul__ = _arithmetic("mul", "fmul"), _arithmetic("mul", "fmul")
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", swapped=True)
    __floordiv__, __and__, __or__ = _arithmetic("sdiv"), _arithmetic("and_"), _arithmetic("or_")
    __lshift__, __rshift__ = _arithmetic("shl"), _arithmetic("ashr")
    __lt__, __le__, __gt__, __ge__ = (_comparison(x) for x in ("<", "<=", ">", ">="))
    equals = _comparison("==")


Number = Value | float


class Variable:
    """A value that changes in a loop."""

    def __init__(self, first: Value) -> None:
        self._builder = first.builder
        with self._builder.at_entry():
            self._slot = self._builder.alloca(first.type)
        self.set(first)

    def get(self) -> Value:
        return Value(self._builder, self._builder.load(self._slot))

    def set(self, value: Value) -> None:
        self._builder.store(value.ir, self._slot)


class Builder(ir.IRBuilder):
    """Writes one function, which takes 64-bit integers and returns nothing."""

    def __init__(self, module: ir.Module, name: str, arguments: int) -> None:
        function = ir.Function(module, ir.FunctionType(ir.VoidType(), [I64] * arguments), name)
        self._entry, body = function.append_basic_block(), function.append_basic_block()
        ir.IRBuilder(self._entry).branch(body)
        super().__init__(body)
        self.arguments = [Value(self, x) for x in function.args]

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        """What is written inside runs first, and so can be used anywhere in the function."""
        block = self.block
        self.position_before(self._entry.terminator)
        yield
        self.position_at_end(block)

    def constant(self, number: Any, kind: ir.Type = I64) -> Value:
        return Value(self, ir.Constant(kind, number))

    def whole(self, number: Number) -> Value:
        return number if isinstance(number, Value) else self.constant(number)

    def read(self, address: Value, kind: ir.Type) -> Value:
        pointer = self.inttoptr(address.ir, kind.as_pointer())
        return Value(self, self.load(pointer, align=FLOAT_BYTES))

    def element(self, array: Value, index: Number) -> Value:
        """Of an array of 64-bit integers."""
        return self.read(array + index * 8, I64)

    def write(self, address: Value, value: Value) -> None:
        self.store(value.ir, self.inttoptr(address.ir, value.type.as_pointer()), align=FLOAT_BYTES)

    def intrinsic(self, name: str, result: ir.Type, *args: Value) -> Value:
        kind = ir.FunctionType(result, [x.type for x in args])
        function = self.module.globals.get(name) or ir.Function(self.module, kind, name)
        return Value(self, self.call(function, [x.ir for x in args]))

    def math(self, name: str, *args: Value) -> Value:
        """An elementwise intrinsic of LLVM, such as "sqrt"."""
        return self.intrinsic(f"llvm.{name}.v{args[0].type.count}f32", args[0].type, *args)

    def call_at(self, address: Value, *args: Number) -> None:
        kind = ir.FunctionType(ir.VoidType(), [I64] * len(args))
        self.call(self.inttoptr(address.ir, kind.as_pointer()), [self.whole(x).ir for x in args])

    def prefetch(self, address: Value, level: int) -> None:
        """Into the cache of that level. No address is invalid."""
        pointer = address.cast("inttoptr", F32.as_pointer())
        settings = [self.constant(x, I32) for x in (0, 4 - level, 1)]
        self.intrinsic("llvm.prefetch.p0", ir.VoidType(), pointer, *settings)

    @contextmanager
    def loop(self, start: Number, stop: Number, step: int = 1) -> Iterator[Value]:
        """`for index in range(start, stop, step)`."""
        index, end = Variable(self.whole(start)), self.whole(stop)
        body, after = self.append_basic_block(), self.append_basic_block()
        self.cbranch((index.get() < end).ir, body, after)
        self.position_at_end(body)
        yield (now := index.get())
        index.set(following := now + step)
        self.cbranch((following < end).ir, body, after)
        self.position_at_end(after)

    @contextmanager
    def forever(self) -> Iterator[None]:
        """`while True`. Its body has to return, or to branch out."""
        self.branch(body := self.append_basic_block())
        self.position_at_end(body)
        yield
        self.branch(body)

    def vectors(self, width: int, lanes: int) -> Iterator[tuple[Number, int]]:
        """Yields the column and lane count inside a loop over whole vectors, then the rest's."""
        whole = width - width % lanes
        if whole:
            with self.loop(0, whole, lanes) as column:
                yield column, lanes
        if width > whole:
            yield whole, width - whole

    def cases(self, value: Value, choices: Sequence[int]) -> Iterator[int]:
        """Yields each choice while its branch is being written."""
        after = self.append_basic_block()
        switch = self.switch(value.ir, after)
        for choice in choices:
            switch.add_case(I64(choice), block := self.append_basic_block())
            self.position_at_end(block)
            yield choice
            self.branch(after)
        self.position_at_end(after)

    @contextmanager
    def flushing_denormals(self, x86: bool) -> Iterator[None]:
        """As TensorFlow does: vanishing gradients would otherwise slow an x86 manyfold."""
        if not x86:
            yield
            return
        with self.at_entry():
            slot = Value(self, self.alloca(I32))
        self.intrinsic("llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
        before = Value(self, self.load(slot.ir))

        def control(flags: Value) -> None:
            self.store(flags.ir, slot.ir)
            self.intrinsic("llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)

        control(before | _FLUSH_DENORMALS)
        yield
        control(before)

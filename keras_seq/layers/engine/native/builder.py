"""Writes LLVM IR with Python's operators and `with` blocks. Addresses are 64-bit integers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

FLOAT_BYTES, LINE_BYTES = 4, 64
F32, I32, I64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_FLUSH_DENORMALS = 0x8040  # the FTZ and DAZ bits of x86's MXCSR


def float_vector(count: int) -> ir.VectorType:
    return ir.VectorType(F32, count)


def _arithmetic(integer_op: str, float_op: str = "", swapped: bool = False) -> Any:
    """Make an operator method from the names of an integer and a float instruction."""

    def method(self: "Value", other: "Number") -> "Value":
        args = [self.ir, self.coerce(other).ir][:: -1 if swapped else 1]
        if self.is_float:  # "contract" allows fused multiply-adds, and keeps NaN and infinity
            return Value(self.builder, getattr(self.builder, float_op)(*args, flags=["contract"]))
        return Value(self.builder, getattr(self.builder, integer_op)(*args))

    return method


def _comparison(symbol: str) -> Any:
    def method(self: "Value", other: "Number") -> "Value":
        compare = self.builder.fcmp_ordered if self.is_float else self.builder.icmp_signed
        return Value(self.builder, compare(symbol, self.ir, self.coerce(other).ir))

    return method


class Value:
    """A scalar or vector in the generated code. Its operators emit instructions."""

    def __init__(self, builder: "Builder", value: ir.Value) -> None:
        self.builder, self.ir, self.type = builder, value, value.type
        self.is_float = getattr(self.type, "element", self.type) == F32

    def coerce(self, other: "Number") -> "Value":
        """Turn a Python number into a constant of this value's type."""
        return other if isinstance(other, Value) else self.builder.constant(other, self.type)

    def cast(self, instruction: str, element: ir.Type) -> "Value":
        """Convert each element, with an instruction such as "bitcast" or "sitofp"."""
        vector = isinstance(self.type, ir.VectorType)
        ir_type = ir.VectorType(element, self.type.count) if vector else element
        return Value(self.builder, getattr(self.builder, instruction)(self.ir, ir_type))

    def select(self, if_true: "Number", if_false: "Number") -> "Value":
        """`if_true if self else if_false`. At least one of the two must be a `Value`."""
        typed = next(x for x in (if_true, if_false) if isinstance(x, Value))
        args = self.ir, typed.coerce(if_true).ir, typed.coerce(if_false).ir
        return Value(self.builder, self.builder.select(*args))

    def clamp(self, low: "Number", high: "Number") -> "Value":
        """Limit the value to [low, high]. NaN stays NaN."""
        capped = (self > high).select(high, self)
        return (capped < low).select(low, capped)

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
    """A mutable value, such as a loop's counter. LLVM moves it from the stack to a register."""

    def __init__(self, initial: Value) -> None:
        self._builder = initial.builder
        with self._builder.at_entry():
            self._slot = self._builder.alloca(initial.type)
        self.set(initial)

    def get(self) -> Value:
        return Value(self._builder, self._builder.load(self._slot))

    def set(self, value: Value) -> None:
        self._builder.store(value.ir, self._slot)


class Builder(ir.IRBuilder):
    """Writes one function, which takes 64-bit integers and returns nothing."""

    def __init__(self, module: ir.Module, name: str, argument_count: int) -> None:
        function = ir.Function(module, ir.FunctionType(ir.VoidType(), [I64] * argument_count), name)
        self._entry, body = function.append_basic_block(), function.append_basic_block()
        ir.IRBuilder(self._entry).branch(body)
        super().__init__(body)
        self.arguments = [Value(self, x) for x in function.args]

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        """Write into the entry block, whose values can be used anywhere in the function."""
        block = self.block
        self.position_before(self._entry.terminator)
        yield
        self.position_at_end(block)

    def constant(self, number: Any, ir_type: ir.Type = I64) -> Value:
        return Value(self, ir.Constant(ir_type, number))

    def integer(self, number: Number) -> Value:
        return number if isinstance(number, Value) else self.constant(number)

    def read(self, address: Value, ir_type: ir.Type) -> Value:
        pointer = self.inttoptr(address.ir, ir_type.as_pointer())
        return Value(self, self.load(pointer, align=FLOAT_BYTES))

    def read_int64(self, array: Value, index: Number) -> Value:
        """`array[index]`, for an array of 64-bit integers."""
        return self.read(array + index * 8, I64)

    def write(self, address: Value, value: Value) -> None:
        self.store(value.ir, self.inttoptr(address.ir, value.type.as_pointer()), align=FLOAT_BYTES)

    def intrinsic(self, name: str, result: ir.Type, *args: Value) -> Value:
        ir_type = ir.FunctionType(result, [x.type for x in args])
        function = self.module.globals.get(name) or ir.Function(self.module, ir_type, name)
        return Value(self, self.call(function, [x.ir for x in args]))

    def math(self, name: str, *args: Value) -> Value:
        """Call an elementwise LLVM intrinsic, such as "sqrt"."""
        return self.intrinsic(f"llvm.{name}.v{args[0].type.count}f32", args[0].type, *args)

    def call_at(self, address: Value, *args: Number) -> None:
        """Call the function at `address` with integer arguments."""
        ir_type = ir.FunctionType(ir.VoidType(), [I64] * len(args))
        function = self.inttoptr(address.ir, ir_type.as_pointer())
        self.call(function, [self.integer(x).ir for x in args])

    def prefetch(self, address: Value, level: int) -> None:
        """Prefetch into the cache of this level. An invalid address does no harm."""
        pointer = address.cast("inttoptr", F32.as_pointer())
        settings = [self.constant(x, I32) for x in (0, 4 - level, 1)]
        self.intrinsic("llvm.prefetch.p0", ir.VoidType(), pointer, *settings)

    @contextmanager
    def loop(self, start: Number, stop: Number, step: int = 1) -> Iterator[Value]:
        """`for index in range(start, stop, step)`."""
        index, end = Variable(self.integer(start)), self.integer(stop)
        body, after = self.append_basic_block(), self.append_basic_block()
        self.cbranch((index.get() < end).ir, body, after)
        self.position_at_end(body)
        yield (current := index.get())
        index.set(next_index := current + step)
        self.cbranch((next_index < end).ir, body, after)
        self.position_at_end(after)

    @contextmanager
    def infinite_loop(self) -> Iterator[None]:
        """`while True`. Its body has to return, or to branch out."""
        self.branch(body := self.append_basic_block())
        self.position_at_end(body)
        yield
        self.branch(body)

    def vector_loop(self, width: int, lanes: int) -> Iterator[tuple[Number, int]]:
        """Yield (column, lane count) inside a loop over full vectors, then for the remainder."""
        full_width = width - width % lanes
        if full_width:
            with self.loop(0, full_width, lanes) as column:
                yield column, lanes
        if width > full_width:
            yield full_width, width - full_width

    def switch_cases(self, value: Value, choices: Sequence[int]) -> Iterator[int]:
        """Write a switch on `value`. Each choice is yielded while its branch is written."""
        after = self.append_basic_block()
        switch = self.switch(value.ir, after)
        for choice in choices:
            switch.add_case(I64(choice), block := self.append_basic_block())
            self.position_at_end(block)
            yield choice
            self.branch(after)
        self.position_at_end(after)

    @contextmanager
    def flush_denormals(self, x86: bool) -> Iterator[None]:
        """Treat denormals as zero, as TensorFlow does. They slow an x86 down many times."""
        if not x86:
            yield
            return
        with self.at_entry():
            slot = Value(self, self.alloca(I32))
        self.intrinsic("llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
        original = Value(self, self.load(slot.ir))

        def set_control(flags: Value) -> None:
            self.store(flags.ir, slot.ir)
            self.intrinsic("llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)

        set_control(original | _FLUSH_DENORMALS)
        yield
        set_control(original)

"""The processors that code is generated for, and the just-in-time compiler."""

import ctypes
import functools
import threading
from collections.abc import Callable
from typing import NamedTuple

import llvmlite.binding as llvm
from llvmlite import ir


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str
    lanes: int  # float32 values in a vector register
    registers: int
    bfloat16: bool = False  # whether it has an instruction for dot products of bfloat16 pairs

    @property
    def x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def panel_vectors(self) -> int:
        """The width of a product's register tile, whose six rows fill 3/4 of the registers."""
        return self.registers // 8

    @property
    def panel(self) -> int:
        """The number of columns in a panel of a packed matrix."""
        return self.panel_vectors * self.lanes


@functools.cache
def detect_host() -> Target:
    triple = llvm.get_process_triple()
    if not triple.startswith("x86_64"):
        return Target(triple, "", "", lanes=4, registers=32)  # NEON is part of every 64-bit Arm
    features = llvm.get_host_cpu_features()
    lanes = 16 if features.get("avx512f") else 8 if features.get("avx") else 4
    bfloat16 = lanes == 16 and bool(features.get("avx512bf16"))
    cpu = llvm.get_host_cpu_name()
    return Target(triple, cpu, features.flatten(), lanes, 32 if lanes == 16 else 16, bfloat16)


_compile_lock = threading.Lock()  # LLVM's global context is not safe for threads


def optimize_module(module: ir.Module, target: Target) -> tuple[llvm.ModuleRef, llvm.TargetMachine]:
    """The code is already vectorized, so the only pass moves variables into registers."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, opt=2, jit=True
    )
    parsed = llvm.parse_assembly(str(module))
    parsed.triple, parsed.data_layout = target.triple, str(machine.target_data)
    parsed.verify()
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.run(parsed, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return parsed, machine


class CompiledModule:
    """A module's machine code, which lives as long as this object."""

    def __init__(self, module: ir.Module, target: Target) -> None:
        with _compile_lock:
            self._engine = llvm.create_mcjit_compiler(*optimize_module(module, target))
            self._engine.finalize_object()

    def address(self, name: str) -> int:
        return self._engine.get_function_address(name)

    def function(self, name: str, argument_count: int) -> Callable[..., None]:
        """A callable that takes integers (or bytes, for their address) and releases the GIL."""
        return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * argument_count)(self.address(name))

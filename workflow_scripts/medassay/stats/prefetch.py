"""The processor's instruction to start loading memory that a compiled loop will soon read. Numba has none."""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core.cgutils import get_or_insert_function, int32_t, voidptr_t
from numba.extending import intrinsic


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing_context: Any, _address: Any) -> Any:
    """`prefetch(address)` is only a hint: it changes no value, and no address can make it fail."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [voidptr_t, int32_t, int32_t, int32_t])
        instruction = get_or_insert_function(builder.module, kind, "llvm.prefetch")
        for_reading, into_every_cache, as_data = int32_t(0), int32_t(3), int32_t(1)
        builder.call(instruction, [builder.inttoptr(arguments[0], voidptr_t), for_reading, into_every_cache, as_data])

    return types.void(types.uintp), generate

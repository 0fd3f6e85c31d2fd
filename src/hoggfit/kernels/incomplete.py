"""SciPy's incomplete gamma and beta functions, for compiled code.

They are called by a symbol and not by an address, so the code that calls them can be cached.
"""

from functools import cache
from typing import Any

from llvmlite import binding
from numba import extending, types

# Their names in scipy.special.cython_special, and how many doubles they take before Cython's own flag.
FUNCTIONS = {
    "gammainc": ("gammainc", 2),
    "gammaincc": ("gammaincc", 2),
    "betainc": ("__pyx_fuse_0betainc", 3),
}


@cache
def linked(name: str) -> Any:
    exported, count = FUNCTIONS[name]
    address = extending.get_cython_function_address("scipy.special.cython_special", exported)
    binding.add_symbol(symbol := f"hoggfit_{name}", address)
    return types.ExternalFunction(symbol, types.float64(*[types.float64] * count, types.intc))

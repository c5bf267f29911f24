"""The C library through ctypes, with every declaration read from its header."""

import ctypes as ct
import re
from pathlib import Path

import numpy as np

HEADER = (Path(__file__).parents[1] / "include/partita.h").read_text()
CODE = re.sub(r"//.*|\b(const|struct) ", "", HEADER)
CONSTANTS = {name: int(value) for name, value in re.findall(r"PARTITA_(\w+) = (\d+)", CODE)}
FUNCTIONS = re.findall(r"^(\w+ \*?)partita_(\w+)\((.*?)\);", CODE, re.MULTILINE | re.DOTALL)
PROGRESS = ct.CFUNCTYPE(ct.c_int32, ct.c_float, ct.c_void_p)
TYPES = {
    "void": None,
    "float": ct.c_float,
    "double": ct.c_double,
    "size_t": ct.c_size_t,
    "ptrdiff_t": ct.c_ssize_t,
    "int32_t": ct.c_int32,
    "uint32_t": ct.c_uint32,
    "PartitaStatus": ct.c_uint32,
}


def declared(text):
    """The name and the type in a declaration."""
    if "(*progress)" in text:
        return "progress", PROGRESS
    kind, stars, name, length = re.fullmatch(r"\s*(\w+) (\**)(\w*)(?:\[(\d)\])?", text).groups()
    if stars:
        return name, ct.c_char_p if kind == "char" else ct.c_void_p
    return name, TYPES[kind] * int(length) if length else TYPES[kind]


for name, body in re.findall(r"typedef (\w+) \{(.*?);\s*\}", CODE, re.DOTALL):
    TYPES[name] = type(name, (ct.Structure,), {"_fields_": list(map(declared, body.split(";")))})


class StatusError(Exception):
    """Its arguments are a status and its message."""


class Library:
    """Calls take structs, arrays and ctypes values wherever C takes a pointer to one."""

    def __init__(self, path):
        self.dll, self.parameters = ct.CDLL(path), {}
        for result, name, parameters in FUNCTIONS:
            own = dict(declared(text) for text in parameters.split(",") if text != "void")
            function = getattr(self.dll, f"partita_{name}")
            function.restype, function.argtypes = declared(result)[1], list(own.values())
            self.parameters[name] = own

    def __getattr__(self, name):
        function = getattr(self.dll, f"partita_{name}")

        def call(*arguments):
            arguments = [array(a) if isinstance(a, np.ndarray) else a for a in arguments]
            pairs = zip(arguments, function.argtypes, strict=True)
            result = function(*(address(a) if kind is ct.c_void_p else a for a, kind in pairs))
            if function.restype is ct.c_uint32 and result:
                raise StatusError(result, self.last_error().decode())
            return result

        return call


def address(value):
    return value if value is None or isinstance(value, int) else ct.addressof(value)


def array(values, *, banded=False):
    """Describes `values` as they lie in memory."""
    values = values if banded else values[..., None]
    kind = CONSTANTS[f"TYPE_{values.dtype.kind.replace('b', 'u').upper()}{8 * values.itemsize}"]
    (*shape, bands), (*strides, band_stride) = values.shape, values.strides
    fields = values.ctypes.data, kind, len(shape), tuple(shape), tuple(strides), bands, band_stride
    described = TYPES["PartitaArray"](*fields)
    described.owner = values
    return described

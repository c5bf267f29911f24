"""Import of optional dependencies."""

import importlib
from types import ModuleType


def import_optional(module_name: str, extra: str) -> ModuleType:
    """Import a module, or raise ModuleNotFoundError that names the `extra` which installs it."""
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        package_name, _, _ = module_name.partition(".")
        raise ModuleNotFoundError(
            f"{package_name} is required: install the {extra} extra with "
            f'`pip install ".[{extra}]"` in a clone of Partita',
            name=error.name,
        ) from error

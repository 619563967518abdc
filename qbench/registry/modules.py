"""Loading a user's code from a file or from an importable name."""

import inspect
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from qbench.errors import QbenchError
from qbench.registry.choice import blame
from qbench.registry.hooks import Factory


def load_file(path: Path) -> ModuleType:
    """Run the file as it is now. An import could serve bytecode from before an edit."""
    if not path.is_file():
        raise QbenchError(f"The plugin file {path} does not exist.")
    module = ModuleType(f"qbench_plugin_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    with blame(f"plugin file {path}"), _importing_from(path.parent):
        exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    return module


def only_public_function(module: ModuleType) -> Factory:
    functions = {
        name: value
        for name, value in vars(module).items()
        if inspect.isfunction(value) and value.__module__ == module.__name__ and name[0] != "_"
    }
    if len(functions) != 1:
        raise QbenchError(
            f"{module.__file__} has no qbench hook, so it needs exactly one public function; it "
            f"has {', '.join(functions) or 'none'}. Start the names of helpers with an underscore."
        )
    return functions.popitem()[1]


def import_function(name: str) -> Factory:
    with blame(f"import of {name!r}"), _importing_from(Path.cwd()):
        function = pkgutil.resolve_name(name)
    if not callable(function):
        raise QbenchError(f"{name!r} is not a function. Write module.function.")
    return function


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))

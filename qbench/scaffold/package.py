"""Naming a new plugin package, and writing its files."""

import re
from dataclasses import asdict, dataclass
from importlib.metadata import distributions
from importlib.resources import files
from pathlib import Path
from string import Template

from qbench.errors import QbenchError
from qbench.registry.catalog import DISTRIBUTION, Catalog

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")
_LONGEST_NAME = 64
_FILES = {
    "pyproject.toml": "pyproject.toml.in",
    "README.md": "README.md.in",
    "src/$module/__init__.py": "plugin.py.in",
    "tests/test_$module.py": "test.py.in",
}


@dataclass(frozen=True)
class Package:
    """The prefix keeps a name such as `class` or `random` from being a keyword or a module."""

    encoder: str
    distribution: str
    module: str

    @classmethod
    def named(cls, name: str) -> "Package":
        if not _NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
            raise QbenchError(
                f"{name!r} cannot name a package. Start with a letter, and use up to "
                f"{_LONGEST_NAME} ASCII letters, digits and single hyphens or underscores, as in "
                "my-encoder. The folder is made in the current one."
            )
        encoder = name.lower().removeprefix("qbench-").removeprefix("qbench_")
        distribution = f"qbench-{encoder.replace('_', '-')}"
        return cls(encoder, distribution, distribution.replace("-", "_"))


def write_package(name: str, parent: Path) -> Package:
    package, folder = Package.named(name), parent / name
    if folder.exists() or folder.is_symlink():
        raise QbenchError(f"{name} already exists here. Move it, or choose another name.")
    _require_free(package)
    folder.mkdir()
    for target, source in _FILES.items():
        template = (files(__package__) / "templates" / source).read_text(encoding="utf-8")
        path = folder / Template(target).substitute(asdict(package))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(Template(template).substitute(asdict(package)), encoding="utf-8")
    return package


def _require_free(package: Package) -> None:
    if package.encoder == "qbench" or package.distribution == DISTRIBUTION:
        raise QbenchError(f"{package.encoder!r} would take qbench's own name. Choose another.")
    if entry := Catalog().entries.get(("encoder", package.encoder)):
        raise QbenchError(
            f"{entry.origin} already has an encoder named {entry.name!r}. Choose another name."
        )
    if any(True for _ in distributions(name=package.distribution)):
        raise QbenchError(
            f"Installing it would replace the package {package.distribution}. Choose another name."
        )

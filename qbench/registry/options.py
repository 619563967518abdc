"""A factory's keyword arguments as options, validated from their annotations."""

import inspect
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from qbench.errors import QbenchError
from qbench.registry.hooks import Factory
from qbench.registry.specs import unknown

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_ANY_SCALAR = Annotated[int | float | bool | str, Field(union_mode="left_to_right")]
_CONFIG = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)


def named_parameters(factory: Factory) -> dict[str, inspect.Parameter]:
    signature = inspect.signature(factory)
    # An annotation may name a type that its module imports only for type checkers.
    with suppress(NameError):
        signature = inspect.signature(factory, eval_str=True)
    return {name: p for name, p in signature.parameters.items() if p.kind not in _VARIADIC}


def validate_options(
    owner: str,
    parameters: Mapping[str, inspect.Parameter],
    options: Mapping[str, str],
    also_valid: Collection[str] = (),
) -> dict[str, Any]:
    """Convert the text of options to the values that the parameters ask for."""
    for key in options:
        if key not in parameters:
            raise unknown(f"option of {owner}:", key, [*parameters, *also_valid])
    for key, parameter in parameters.items():
        if parameter.default is parameter.empty and key not in options:
            raise QbenchError(f"The {owner} needs the option {key!r}: add :{key}=VALUE.")
    return {key: _convert(owner, parameters[key], text) for key, text in options.items()}


def _convert(owner: str, parameter: inspect.Parameter, text: str) -> Any:
    if parameter.default is None and text.lower() == "none":
        return None
    try:
        return TypeAdapter(_declared_type(parameter), config=_CONFIG).validate_python(text)
    except ValidationError as error:
        reason = error.errors()[0]["msg"]
        raise QbenchError(f"Bad option {parameter.name}={text} of {owner}: {reason}.") from None


def _declared_type(parameter: inspect.Parameter) -> Any:
    if parameter.annotation is not parameter.empty and not isinstance(parameter.annotation, str):
        return parameter.annotation
    return type(parameter.default) if isinstance(parameter.default, bool | str) else _ANY_SCALAR

"""Arithmetic on columns, such as `no2 / nox`. A formula is parsed and walked, so it can run no code."""

import ast
from collections.abc import Callable, Mapping
from functools import cache

import numpy as np

from ozonelab.errors import SpecError

_OPERATORS: dict[type, Callable[..., np.ndarray]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
}
_FUNCTIONS: dict[str, np.ufunc] = {
    "abs": np.absolute,
    "sqrt": np.sqrt,
    "log": np.log,
    "exp": np.exp,
    "sin": np.sin,
    "cos": np.cos,
    "radians": np.radians,
    "min": np.minimum,
    "max": np.maximum,
}


def columns_in(formula: str) -> tuple[str, ...]:
    """The columns that a formula reads. Anything in it that is not arithmetic is refused."""
    found: dict[str, None] = {}

    def column(name: str) -> np.ndarray:
        found[name] = None
        return np.empty(0)

    _value(_parsed(formula), column)
    if not found:
        raise SpecError(f"the formula '{formula}' reads no column.")
    return tuple(found)


def evaluate(formula: str, columns: Mapping[str, np.ndarray]) -> np.ndarray:
    return _value(_parsed(formula), columns.__getitem__)


@cache
def _parsed(formula: str) -> ast.expr:
    try:
        return ast.parse(formula.replace("^", "**"), mode="eval").body
    except (SyntaxError, ValueError):
        raise SpecError(f"'{formula}' is not a formula such as 'o3 + no2' or 'no2 / max(nox, 1)'.") from None


@np.errstate(all="ignore")
def _value(node: ast.expr, column: Callable[[str], np.ndarray]) -> np.ndarray:
    match node:
        case ast.Name(name):
            return column(name)
        case ast.Constant(int() | float() as number):
            return np.asarray(number, float)
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)](_value(left, column), _value(right, column))
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(operand, column))
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS and len(arguments) == _FUNCTIONS[name].nin:
            return _FUNCTIONS[name](*(_value(argument, column) for argument in arguments))
    raise SpecError(
        f"a formula cannot hold '{ast.unparse(node)}'. It takes columns, numbers, + - * / ^, min and max of two "
        f"values, and {', '.join(name for name, function in _FUNCTIONS.items() if function.nin == 1)} of one."
    )

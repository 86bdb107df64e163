"""Makes a value that differs from a given one, to see whether an assertion still rejects it."""

from typing import Any

FAR = 1e6


class Value:
    """Equals nothing but itself."""


def is_numeric(value: Any) -> bool:
    is_number = isinstance(value, (int, float, complex)) and not isinstance(value, bool)
    return is_number or getattr(getattr(value, "dtype", None), "kind", "") in ("i", "u", "f", "c")


def wrong(value: Any, shift: float = FAR) -> Any:
    """Returns another value of the same shape. A number moves by `shift` times 1 + its size."""
    if isinstance(value, bool):
        return not value
    if is_numeric(value):
        step = (abs(value) + 1) * shift
        return value + (int(step) if isinstance(value, int) and abs(shift) >= 1 else step)
    if isinstance(value, (str, bytes)):
        return value + ("zq9" if isinstance(value, str) else b"zq9")  # type: ignore[operator]
    if type(value) in (list, tuple) and value:
        return type(value)([wrong(value[0], shift), *value[1:]])
    if type(value) is dict and value:
        key = min(value, key=repr)  # a fix may build it in another order
        return {**value, key: wrong(value[key], shift)}
    return Value()

"""A library's attribute, replaced for the length of a call, where the library offers no other way in."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def replaced(owner: object, **attributes: object) -> Iterator[None]:
    """`owner` is an object, a class or a module. What it inherits is inherited again afterwards."""
    own = {name: vars(owner)[name] for name in attributes if name in vars(owner)}
    for name, value in attributes.items():
        setattr(owner, name, value)
    try:
        yield
    finally:
        for name in attributes:
            if name in own:
                setattr(owner, name, own[name])
            else:
                delattr(owner, name)

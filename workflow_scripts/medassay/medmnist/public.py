"""The one exception that the public functions raise."""

from collections.abc import Iterator
from contextlib import contextmanager

from medassay.errors import InputError


class MedMNISTError(InputError, RuntimeError, ValueError):
    """Bad input. It is both of the kinds that code written for MedMNIST catches."""


@contextmanager
def public_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise MedMNISTError(*error.problems) from None

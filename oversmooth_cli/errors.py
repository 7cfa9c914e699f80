"""The one error that is the user's to fix."""

from collections.abc import Iterator


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the remedy; the command exits with 2."""


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and then each that was being handled when the one before was raised."""
    while error is not None:
        yield error
        error = error.__context__

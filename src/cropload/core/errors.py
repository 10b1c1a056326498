"""Errors that a user can act on."""


class InputError(ValueError):
    """The input cannot be used. The message names the cause and, where there is one, the fix."""

"""How a decision fails. Nothing that it recorded is written."""


class RetryError(Exception):
    """A failure that time alone may cure. The host tries again with backoff."""


class PermanentError(Exception):
    """A failure that lasts until the primary, or something that the call read, changes."""

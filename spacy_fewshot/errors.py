"""The package's error and warning types."""


class FewshotError(ValueError):
    """A mistake in what the caller gave us. The message says where it is and what to do."""


class FewshotWarning(UserWarning):
    """Input that was adjusted or skipped, and why."""

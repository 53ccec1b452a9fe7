"""Where metrics go besides the run's folder."""


class LocalLogger:
    """Only the run's own files."""

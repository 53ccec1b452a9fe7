"""What every other package shares: specs, settings, errors, state and the compile boundary."""

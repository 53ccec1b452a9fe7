"""Logged transitions: a reader for each format, the table that all of them give, and its episodes."""

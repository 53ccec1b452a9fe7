"""Learners: a batch in, an update out."""

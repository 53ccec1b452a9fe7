"""Reads an MJCF into the `MjSpec` that MuJoCo simulates, and a description that is a view of it."""

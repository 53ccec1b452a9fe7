"""Many runs: grids and searches, and the processes that their jobs run in."""

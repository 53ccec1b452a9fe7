"""Format 2: Dyna's keys are flat, robots run on any engine, and a run keeps its robot and code."""

"""The machine, its signals, its OpenGL and its consoles."""

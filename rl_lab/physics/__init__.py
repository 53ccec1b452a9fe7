"""Physics engines behind one protocol, and the description of a robot that they are built from."""

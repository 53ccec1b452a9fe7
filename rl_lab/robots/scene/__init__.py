"""What is around the robot: terrain and objects."""

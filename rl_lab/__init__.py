"""Reinforcement learning for robots in simulation."""

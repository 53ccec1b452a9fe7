"""Gymnasium envs, TorchRL envs and worker processes, each as a vector env."""

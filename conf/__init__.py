"""The packaged Hydra configs, installed as rl_lab.conf."""

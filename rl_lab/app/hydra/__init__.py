"""Every use of Hydra: composing configs, its flags, launchers and sweepers."""

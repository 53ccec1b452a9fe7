# Under a key of its own, so that it joins any other logger: logger=[wandb,tensorboard].
tensorboard:
  _target_: rl_lab.runtime.tensorboard_logger.TensorBoardLogger

encoder_bias:
  _target_: rl_lab.robots.randomisers.EncoderBias
  offset: 0.015

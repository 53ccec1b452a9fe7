_target_: rl_lab.models.conv.ConvEncoder
channels: [16, 32, 32]
features: 50
shift: auto

_target_: rl_lab.models.critics.same_as_policy
hidden: [128, 128]

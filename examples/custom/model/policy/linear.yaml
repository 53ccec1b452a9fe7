_target_: my_lab.LinearPolicy
bias: false

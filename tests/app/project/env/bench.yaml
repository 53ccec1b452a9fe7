_target_: bench.Bench
real: true
fault: ""
at: 30
dt: 0.05
torque: 2.0
safety: {timeout: 100, reset_timeout: 100, close_timeout: 100}

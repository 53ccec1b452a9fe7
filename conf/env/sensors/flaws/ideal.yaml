# Every packaged sensor lists these keys, so that an override needs no "+".
noise: 0.0
bias: 0.0
bias_std: 0.0
latency: 0.0
rate: null
dropout: 0.0
history: 1
dtype: null

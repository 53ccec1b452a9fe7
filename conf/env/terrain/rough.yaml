# Random heights within 5 cm.
noise: 0.05
scale: 1.0
seed: 0

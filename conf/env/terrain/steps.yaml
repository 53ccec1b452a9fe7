# Flights of five 10 cm steps.
step: 0.1
scale: 1.0

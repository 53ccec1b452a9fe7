# Round hills that rise by 30%, or 17 degrees.
slope: 0.3
scale: 1.0

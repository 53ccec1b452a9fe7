"""Training on hardware. One process holds the device and acts; the run's own learns, logs and saves."""

"""System identification: fitting a robot's joints to a log that was taken with its base fixed."""

mode: position

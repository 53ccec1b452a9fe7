mode: increment
low_pass: null  # Summing the actions already smooths them.

mode: velocity
low_pass: null  # The policy closes the position loop itself, and cannot afford the lag.

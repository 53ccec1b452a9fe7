# @package env
# Actions move an arm's hand, and open or close its gripper.
action:
  mode: cartesian
  axes: null
  low_pass: null  # Summing the actions already smooths them.
hand:
  over_table: true

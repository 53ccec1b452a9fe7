# Each episode is on one of these.
defaults:
  - rough
  - slopes
  - steps

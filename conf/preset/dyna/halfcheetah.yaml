defaults:
  - hopper

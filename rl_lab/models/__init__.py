"""Networks: policies, critics and dynamics."""

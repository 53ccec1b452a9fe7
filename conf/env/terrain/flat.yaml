# @package _global_
# The plane z = 0. It adds no key.

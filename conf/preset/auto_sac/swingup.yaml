# @package _global_
steps: 10_000

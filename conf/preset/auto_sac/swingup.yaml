# @package _global_
steps: 20_000

# @package _global_
steps: 60_000

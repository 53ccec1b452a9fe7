# @package _global_
steps: 25_000

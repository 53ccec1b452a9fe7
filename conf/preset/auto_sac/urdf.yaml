# @package _global_
steps: 50_000

# @package _global_
precision: float32

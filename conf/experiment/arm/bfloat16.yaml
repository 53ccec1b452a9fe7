# @package _global_
precision: bfloat16

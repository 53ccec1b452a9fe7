# @package _global_
defaults: [lift]

# @package _global_
# No tuned values: the defaults of the algorithm and the network apply.

device: auto  # cpu, cuda, or a GPU for the networks that are large enough to gain from one
cores: null  # the most to use; null takes all that the command is allowed
tuned: true  # graph replay, and compiled kernels on a CPU; false runs plain torch
precision: auto  # of convolutions and wide layers: bf16 where the device has it, or fp32; weights and losses stay fp32

device: auto  # a GPU, if there is one, for convolutional networks; otherwise the CPU
cores: null  # the most to use; null takes all that the command is allowed
tuned: true  # compiled kernels on a CPU, graph replay on a GPU; false runs plain torch
precision: auto  # of convolutions and wide layers: bf16 where the device has it, or fp32; weights and losses stay fp32

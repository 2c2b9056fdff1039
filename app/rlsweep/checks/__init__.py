"""`rlsweep check`: the contract that the built-in parts keep, asked of any environment, network and trainer."""

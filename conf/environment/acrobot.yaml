# Gymnasium's Acrobot-v1, compiled and batched.
_target_: rlsweep.envs.ClassicControl
name: acrobot

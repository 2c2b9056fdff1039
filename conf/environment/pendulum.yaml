# Gymnasium's Pendulum-v1, compiled and batched.
_target_: rlsweep.envs.ClassicControl
name: pendulum

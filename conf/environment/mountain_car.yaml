# Gymnasium's MountainCar-v0, compiled and batched.
_target_: rlsweep.envs.ClassicControl
name: mountain_car

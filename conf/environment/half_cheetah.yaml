# Gymnasium's HalfCheetah-v5, stepped in batches. Needs the mujoco extra.
_target_: rlsweep.envs.Locomotion
name: half_cheetah

"""Steps HalfCheetah with nothing else to do: random actions, planned in advance. Prints its speed as JSON."""

import json
import time
from importlib.resources import files

import mujoco.rollout
import numpy as np

EPISODES, STEPS, SUBSTEPS = 200, 1000, 5

mujoco.set_mju_user_warning(lambda message: None)
model = mujoco.MjModel.from_xml_path(str(files("gymnasium") / "envs/mujoco/assets/half_cheetah.xml"))
start_state = np.concatenate([[0], model.qpos0, np.zeros(model.nv)])
controls = np.random.default_rng(0).uniform(-1, 1, (EPISODES, STEPS, model.nu)).repeat(SUBSTEPS, 1)
data, start = mujoco.MjData(model), time.perf_counter()
for control in controls:
    mujoco.rollout.rollout(model, data, start_state, control)
print(json.dumps({"steps_per_second": EPISODES * STEPS / (time.perf_counter() - start)}))

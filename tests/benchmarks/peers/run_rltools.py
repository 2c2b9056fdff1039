"""Trains one seed of an rlsweep config with RLtools, which compiles it first. Prints its steady speed as JSON."""

import json
import math
import sys
import time

import gymnasium
import rltools


def on_policy(settings, total_steps):
    return {
        "LAMBDA": settings["gae_lambda"],
        "EPSILON_CLIP": settings["clip"],
        "INITIAL_ACTION_STD": math.exp(settings["initial_log_std"]),
        "ACTION_ENTROPY_COEFFICIENT": settings["entropy_weight"],
        "N_EPOCHS": settings["epochs"],
        "BATCH_SIZE": settings["batch_size"],
        "ON_POLICY_RUNNER_STEPS_PER_ENV": settings["rollout_steps"],
        "TOTAL_STEP_LIMIT": total_steps,
    }


def off_policy(settings, total_steps):
    batches = dict.fromkeys(("ACTOR_BATCH_SIZE", "CRITIC_BATCH_SIZE"), settings["batch_size"])
    return batches | {"N_WARMUP_STEPS": settings["warm_up_steps"], "STEP_LIMIT": total_steps}


def main(config, seeds, window, **_):
    settings, network = config["algorithm"], config["network"]
    name = settings["_target_"].rpartition(".")[2]
    options = (on_policy if name == "PPO" else off_policy)(settings, config["total_steps"])
    for role in "ACTOR", "CRITIC":
        options[f"{role}_HIDDEN_DIM"], options[f"{role}_NUM_LAYERS"] = network["hidden"][0], len(network["hidden"]) + 1
        options[f"{role}_ACTIVATION_FUNCTION"] = network["activation"].upper()

    def make():
        """It asks for actions in [-1, 1]. They are only declared so, as a wrapper to stretch them takes time."""
        env = gymnasium.make("Pendulum-v1", disable_env_checker=True)
        env.action_space = gymnasium.spaces.Box(-1, 1, env.action_space.shape)
        return env

    options |= {"GAMMA": settings["gamma"], "OPTIMIZER_ALPHA": settings["learning_rate"]}
    options |= {"N_ENVIRONMENTS": settings["num_envs"], "EPISODE_STEP_LIMIT": make().spec.max_episode_steps}
    run = getattr(rltools, name)(make, enable_evaluation=False, **options).State(seeds[0])
    size = settings["num_envs"] * settings["rollout_steps"]
    before, timed = window[0] // size, (window[1] - window[0]) // size
    for _ in range(before):
        run.step()
    start = time.perf_counter()
    for _ in range(timed):
        run.step()
    print(json.dumps({"steps_per_second": timed * size / (time.perf_counter() - start)}), flush=True)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))

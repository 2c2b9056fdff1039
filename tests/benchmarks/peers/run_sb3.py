"""Trains one seed of an rlsweep config with Stable-Baselines3 or SBX. Prints its steady speed as JSON."""

import importlib
import json
import sys
import time

import torch
from gymnasium.spaces import Dict
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack


class Stopwatch(BaseCallback):
    """Times the steps from `first` to `last`, then ends training."""

    def __init__(self, first, last):
        super().__init__()
        self.first, self.last, self.start, self.speed = first, last, None, None

    def _on_rollout_start(self):
        if self.start is None and self.model.num_timesteps >= self.first:
            self.start = time.perf_counter(), self.model.num_timesteps
        elif self.speed is None and self.model.num_timesteps >= self.last:
            self.speed = (self.model.num_timesteps - self.start[1]) / (time.perf_counter() - self.start[0])

    def _on_step(self):
        return self.speed is None


class GridFeatures(BaseFeaturesExtractor):
    """MinAtar's own network, which is also rlsweep's. SB3 has none for a grid."""

    def __init__(self, space):
        super().__init__(space, 128)
        height, width, channels = space.shape
        self.convolution = torch.nn.Conv2d(channels, 16, 3)
        self.dense = torch.nn.Linear(16 * (height - 2) * (width - 2), 128)

    def forward(self, grid):
        return self.dense(self.convolution(grid.movedim(3, 1)).relu().flatten(1)).relu()


def source_of(name):
    module, _, key = name.rpartition(":")
    found = vars(importlib.import_module(module)) if module else {}
    if "register_envs" in found:
        found["register_envs"]()
    return found.get(key, name)


def make_env(environment, copies, seed, subprocesses):
    if "id" in environment:
        return make_vec_env(
            source_of(environment["id"]), copies, seed, vec_env_cls=SubprocVecEnv if subprocesses else None
        )
    if "game" not in environment:
        return make_vec_env(
            {"cartpole": "CartPole-v1", "half_cheetah": "HalfCheetah-v5"}[environment["name"]], copies, seed
        )
    importlib.import_module("ale_py")
    return VecFrameStack(make_atari_env(f"{environment['game'].title()}NoFrameskip-v4", copies, seed), 4)


def keywords(name, settings, library):
    def scheduled(key):
        # SBX takes constants only, which costs it nothing.
        decays = settings.get(f"{key}_decay") == "linear" and library != "sbx"
        return (lambda remaining: remaining * settings[key]) if decays else settings[key]

    shared = {"learning_rate": scheduled("learning_rate"), "gamma": settings["gamma"]}
    if name in ("DQN", "SAC"):
        shared |= {
            "buffer_size": settings["replay_size"],
            "learning_starts": settings["warm_up_steps"],
            "batch_size": settings["batch_size"],
            "train_freq": settings["rollout_steps"],
            "gradient_steps": settings["updates"],
        }
    if name == "SAC":
        return shared | {"tau": settings["tau"]}
    if name == "DQN":
        return shared | {
            "target_update_interval": settings["target_interval"],
            "exploration_final_eps": settings["final_epsilon"],
            "exploration_fraction": settings["exploration_fraction"],
        }
    shared |= {
        "n_steps": settings["rollout_steps"],
        "gae_lambda": settings["gae_lambda"],
        "ent_coef": settings["entropy_weight"],
        "vf_coef": settings["value_weight"],
        "max_grad_norm": settings["max_gradient_norm"],
    }
    if name == "PPO":
        shared |= {
            "n_epochs": settings["epochs"],
            "batch_size": settings["batch_size"],
            "clip_range": scheduled("clip"),
        }
    return shared


def main(library, config, seeds, cores, window, subprocesses=False):
    torch.set_num_threads(cores if config["hardware"]["device"] == "cpu" and not subprocesses else 1)
    settings, pixels = config["algorithm"], "game" in config["environment"]
    name = settings["_target_"].rpartition(".")[2]
    arguments = keywords(name, settings, library)
    policy = {} if pixels else {"net_arch": config["network"]["hidden"]}
    if settings["optimiser"] == "rmsprop_tf":
        policy |= {"optimizer_class": RMSpropTFLike, "optimizer_kwargs": {"eps": settings["optimiser_epsilon"]}}
    env = make_env(config["environment"], settings["num_envs"], seeds[0], subprocesses)
    kind = "CnnPolicy" if pixels else "MultiInputPolicy" if isinstance(env.observation_space, Dict) else "MlpPolicy"
    if kind == "MultiInputPolicy":
        policy["features_extractor_kwargs"] = {"cnn_output_dim": config["network"]["cnn_features"]}
    elif kind == "MlpPolicy" and len(env.observation_space.shape) == 3:
        policy["features_extractor_class"] = GridFeatures
    if config["network"]["kind"] == "lstm":
        library, name, kind = "sb3_contrib", "RecurrentPPO", "MlpLstmPolicy"
        policy["lstm_hidden_size"] = config["network"]["memory"]
    algorithm = getattr(importlib.import_module(library), name)
    arguments |= {"policy_kwargs": policy, "device": config["hardware"]["device"]}
    model = algorithm(kind, env, **arguments)
    stopwatch = Stopwatch(*window)
    model.learn(config["total_steps"], stopwatch)
    print(json.dumps({"steps_per_second": stopwatch.speed}))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))

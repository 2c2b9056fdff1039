"""Trains some seeds of an rlsweep config with rejax, vectorised, without logging. Prints its steady speed as JSON."""

import json
import sys
import time

import jax
import rejax
from flax import linen


def build(config):
    settings, network = config["algorithm"], config["network"]
    shared = {
        "env": {"cartpole": "CartPole-v1"}[config["environment"]["name"]],
        "total_timesteps": config["total_steps"],
        "eval_freq": config["total_steps"],
        "skip_initial_evaluation": True,
        "num_envs": settings["num_envs"],
        "learning_rate": settings["learning_rate"],
        "gamma": settings["gamma"],
        "max_grad_norm": settings["max_gradient_norm"],
    }
    if settings["_target_"].endswith("DQN"):
        # It updates after every step of its envs, so a rollout becomes that many envs.
        dqn = rejax.DQN.create(
            **shared | {"num_envs": settings["num_envs"] * settings["rollout_steps"]},
            num_epochs=settings["updates"],
            batch_size=settings["batch_size"],
            buffer_size=settings["replay_size"],
            fill_buffer=settings["warm_up_steps"],
            target_update_freq=settings["target_interval"],
            polyak=0.0,
            ddqn=settings["double_q"],
        )
        activation = getattr(linen, network["activation"])
        return dqn.replace(agent=dqn.agent.clone(hidden_layer_sizes=tuple(network["hidden"]), activation=activation))
    samples = settings["num_envs"] * settings["rollout_steps"]
    return rejax.PPO.create(  # it has no A2C, which is PPO with one step on each rollout
        **shared,
        agent_kwargs={"activation": network["activation"], "hidden_layer_sizes": network["hidden"]},
        num_steps=settings["rollout_steps"],
        num_epochs=settings.get("epochs", 1),
        num_minibatches=samples // settings.get("batch_size", samples),
        gae_lambda=settings["gae_lambda"],
        ent_coef=settings["entropy_weight"],
        vf_coef=settings["value_weight"],
    )


def main(config, seeds, **_):
    algorithm = build(config)
    keys = jax.random.split(jax.random.PRNGKey(seeds[0]), len(seeds))
    train, keys = (jax.vmap(algorithm.train), keys) if len(seeds) > 1 else (algorithm.train, keys[0])
    compiled = jax.jit(train).lower(keys).compile()
    start = time.perf_counter()
    jax.block_until_ready(compiled(keys))
    print(json.dumps({"steps_per_second": len(seeds) * config["total_steps"] / (time.perf_counter() - start)}))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))

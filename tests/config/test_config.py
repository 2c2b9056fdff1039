import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import rlsweep_conf

import commands
import toy_envs
from jobs import job
from rlsweep.config.schema import as_config, parse_job

CONF = Path(rlsweep_conf.__file__).parent

REFUSALS = [
    ("algorithm=pop", "Did you mean algorithm=ppo?"),
    ("-m algorithm=a2c,ppo environment=cartpole,acrobat", "Did you mean environment=acrobot?"),
    ("environment=ALE/Pong-v5", "Did you mean environment=atari"),
    ("environment=Taxi-v4", "Did you mean environment=gymnasium environment.id=Taxi-v4?"),
    ("train seed=1", "There is no command 'train'"),
    ("algorithm=dqn total_steps=900", "would never learn"),
    ("-m algorithm=glob(*) algorithm.epochs=2", "There is no setting algorithm.epochs in A2C."),
    ("algorithm.lr=0.1", "Did you mean algorithm.learning_rate?"),
    ("+algorithm.gama=0.1", "Did you mean algorithm.gamma?"),
    ("-m algorithm.gama=0.1,0.2", "Did you mean algorithm.gamma?"),
    ("-m algorithm=ppo,a2c algorithm.clip=0.1", "There is no setting algorithm.clip in A2C."),
    ("gamma=0.9", "Did you mean algorithm.gamma?"),
    ("-m algorithm.gamma=0.9,1.5", "algorithm.gamma=1.5 should be less than or equal to 1."),
    ("algorithm.learning_rate=nan", "algorithm.learning_rate=nan should be"),
    ("total_steps=2.5", "total_steps=2.5 should be a valid integer"),
    ("seed=true", "seed=true should be a number."),
    ("algorithm.optimiser=adm", "Did you mean adam?"),
    ("network.hidden=64", "should be a list"),
    ("preset=ppo_cartpol", "Did you mean preset=ppo_cartpole?"),
    ("experiment=quickstar", "Did you mean experiment=quickstart?"),
    ("environment=gymnasium", "environment.id needs a value."),
    ("environment=gymnasium environment.id=Cartpole-v1", "Did you mean CartPole-v1?"),
    ("environment=gymnasium environment.id=CartPole-v1 environment.kwargs.x=1", "needs a plus"),
    ("environment=lunar_lander environment.id=CartPole-v1", "Did you mean environment=gymnasium environment.id="),
    (" ".join(toy_envs.overrides("MixedActions")), "action[1] is continuous and other parts are discrete"),
    ("environment=gymnasium environment.id=minigrid:MiniGrid-Empty-5x5-v0", "observation['mission'] is a MissionSpace"),
    ("environment=lunar_lander environment.wrappers=[os.system]", "os.system is not a subclass of Wrapper"),
    ("algorithm=dqn hardware=distributed", "works with a2c and ppo"),
    ("hardware=distributed hardware.actors=9", "cannot share algorithm.num_envs=8"),
    ("environment=liftsim algorithm.num_envs=1e9", "With algorithm.num_envs=1000000000, a run on liftsim needs"),
    ("algorithm=ga algorithm.population=1e12", "With algorithm.population=1000000000000, a run on cartpole needs"),
    ("algorithm=a3c algorithm.workers=5000", "less than or equal to 1024"),
    ("resume nowhere", "does not exist"),
    ("network=cnn", "Did you mean network=mlp?"),
    ("-m algorithm=ppo,dqn environment=pendulum", "On pendulum, dqn needs discrete actions"),
    ("algorithm=sac", "On cartpole, sac needs continuous actions"),
    (" ".join(["algorithm=sac", *toy_envs.overrides("Unbounded")]), "sac needs finite bounds"),
    (" ".join(["algorithm=ga", *toy_envs.overrides("Unbounded", bound=3.4e38)]), "ga needs finite bounds"),
    ("algorithm=ga algorithm.population=5", "algorithm.parents < algorithm.population"),
    ("algorithm=dqn network=lstm", "dqn has no memory"),
    ("algorithm=dqn environment=pong algorithm.replay_size=1e9", "needs 7,076.1 GB of memory"),
    ("environment=atari environment.game=SpaceInvaders", "Did you mean environment.game=space_invaders?"),
    ("environment=pong environment.game=breakout", "Did you mean environment=atari environment.game=breakout?"),
    ("seed=0,1", "Add -m"),
    ("-m seed=1,1", "2 times"),
    ("-m hardware.cores=1,2", "hardware cannot be swept"),
    ("-m seed=range(1000) algorithm.epochs=range(1,1000)", "more than 10,000 jobs"),
    ("name=é", "Cannot read"),
]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [pytest.param(*case, marks=[pytest.mark.slow] * bool(index % 12)) for index, case in enumerate(REFUSALS)],
)
def test_bad_input_is_refused_in_a_line_before_anything_starts(arguments, message, tmp_path):
    output = commands.run(tmp_path, *arguments.split(), status=2)
    assert message in output
    assert len(output.splitlines()) == 1
    assert not list(tmp_path.glob("runs/*"))


def test_cuda_without_a_gpu_is_refused(tmp_path):
    assert "needs a GPU" in commands.run(tmp_path, "hardware=cuda", status=2, CUDA_VISIBLE_DEVICES="")


def test_help_and_cfg(tmp_path):
    assert "environment: acrobot" in commands.run(tmp_path, "--help")
    assert "epochs: 20" in commands.run(tmp_path, "algorithm=ppo", "--cfg", "job", "seed=3")
    assert "leave out -m" in commands.run(tmp_path, "-m", "--cfg", "job", "seed=0,1", status=2)
    assert "Choose one of --cfg and --info." in commands.run(tmp_path, "--cfg", "job", "--info", status=2)


def test_checking_a_config_needs_neither_torch_nor_mlflow():
    configs = [as_config(job(f"algorithm={path.stem}")) for path in CONF.glob("algorithm/*.yaml")]
    script = (
        "import json, sys, rlsweep.cli, rlsweep.sweep.hydra_app; from rlsweep.config.schema import parse_job\n"
        "for config in json.loads(sys.argv[1]): parse_job(config).environment.spaces()\n"
        "print(sorted({'torch', 'mlflow', 'pandas'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, json.dumps(configs)], text=True) == "[]\n"


def test_steps_may_be_written_as_a_float():
    assert repr(job("total_steps=1e6").total_steps) == "1000000"


def test_a_preset_applies_to_its_own_pair_and_yields_to_the_command_line():
    assert job().algorithm.epochs == 20
    assert job("algorithm.epochs=3").algorithm.epochs == 3
    assert job("preset=none").algorithm.epochs == 10
    assert job("environment=gymnasium", "environment.id=CartPole-v1").algorithm == job("preset=none").algorithm


@pytest.mark.parametrize("preset", sorted(path.stem for path in CONF.glob("preset/*_*.yaml")))
def test_every_preset_is_valid_and_survives_storage(preset):
    algorithm, environment = re.fullmatch("(async_q|[^_]+)_(.*)", preset).groups()
    pair = f"algorithm={algorithm}", f"environment={environment}", *["environment.game=pong"] * (environment == "atari")
    assert job(*pair) != job(*pair, "preset=none")
    assert parse_job(as_config(job(*pair))) == job(*pair)


def test_a_users_network_file_beats_the_preset(tmp_path):
    (tmp_path / "network").mkdir()
    (tmp_path / "network/mine.yaml").write_text("activation: tanh")
    assert job("algorithm=dqn").network.activation == "relu"
    assert job("algorithm=dqn", "network=mine", f"hydra.searchpath=['file://{tmp_path}']").network.activation == "tanh"

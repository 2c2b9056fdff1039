"""Agents where neither their environment nor rlsweep is at hand."""

import json
import re
import socket
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import commands
import rlsweep
from rlsweep.envs import Spaces
from rlsweep.envs.plain_spaces import as_plain, from_plain
from rlsweep.store import checkpoints

SIZES = st.integers(1, 4)
LEAVES = st.one_of(
    st.builds(spaces.Discrete, SIZES, start=st.integers(-2, 2)),
    st.builds(spaces.MultiDiscrete, st.lists(SIZES, min_size=1, max_size=3)),
    st.builds(spaces.MultiBinary, SIZES | st.tuples(SIZES, SIZES)),
    st.builds(
        spaces.Box, st.just(0), st.sampled_from([1, 255]), st.tuples(SIZES, SIZES), st.sampled_from(["u1", "i8", "f8"])
    ),
    st.builds(spaces.Box, st.just(np.float32([-np.inf, 0.1])), st.just(np.float32([3, np.inf]))),
    st.builds(spaces.Text, SIZES, charset=st.just("ba")),
)
NESTED = st.recursive(
    LEAVES,
    lambda parts: (
        st.builds(spaces.Tuple, st.lists(parts, min_size=1, max_size=2))
        | st.builds(lambda one, other: spaces.Dict([("z", one), ("a", other)]), parts, parts)
    ),
    max_leaves=4,
)
TASK = """
import gymnasium, numpy as np, simulator
from gymnasium import spaces

class Task(gymnasium.Env):
    observation_space = spaces.Dict(place=spaces.Box(-9, 9, (2,)), gear=spaces.Discrete(3))
    action_space = spaces.Discrete(3, start=-1)

    def __init__(self, key):
        pass

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {"action_mask": np.ones(3, bool)}

    def step(self, action):
        observation, info = self.reset()
        return observation, float(action), True, False, info
"""


@settings(max_examples=60, derandomize=True, deadline=None)
@given(NESTED, st.booleans(), st.integers(1, 2))
def test_spaces_come_back_from_a_checkpoint(tmp_path_factory, space, masked, frames):
    described = Spaces(space, spaces.Discrete(3), masked=masked)
    described = described.stacked(frames) if frames > 1 else described
    checkpoints.write(path := tmp_path_factory.getbasetemp() / "spaces.pt", spaces=as_plain(described))
    back, sample = from_plain(checkpoints.load(path)["spaces"]), space.sample()
    assert (back.observation_space, back.layout, back.observation_shape) == (
        space,
        described.layout,
        described.observation_shape,
    )
    np.testing.assert_array_equal(back.encode_observation(sample), described.encode_observation(sample))


def ask(port, request):
    body, headers = json.dumps(request).encode(), {"Content-Type": "application/json"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(ConnectionError, urllib.error.URLError):
        try:
            return json.load(opener.open(urllib.request.Request(f"http://127.0.0.1:{port}/invocations", body, headers)))
        except urllib.error.HTTPError as error:
            return {"error": error.read().decode()}


def answers(folder, output, requests):
    """From the command that the export printed."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = re.search("To serve it: (.*)", output)[1]
    line = f"PATH={Path(sys.executable).parent}:$PATH {command} --host 127.0.0.1 --port {port}"
    server = psutil.Popen(line, shell=True, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        commands.wait_until(lambda: ask(port, requests[0]))
        return [ask(port, request) for request in requests]
    finally:
        for process in [server, *server.children(recursive=True)]:
            process.kill()
        server.wait()


@pytest.mark.slow
def test_an_agent_is_loaded_exported_and_served_without_its_environment(tmp_path):
    for name, text in ("task", TASK), ("simulator", ""):
        (tmp_path / f"{name}.py").write_text(text)
    own = "environment=gymnasium", "environment.id=task:Task", "+environment.kwargs.key=${oc.env:SIMULATOR_KEY}"
    commands.run(tmp_path, *own, "network=lstm", "total_steps=64", *commands.QUICK, SIMULATOR_KEY="a long secret")
    for path in tmp_path.glob("*.py"):
        path.unlink()
    agent = rlsweep.load("latest", runs_dir=tmp_path / "runs")
    assert agent.act({"place": [1, 2], "gear": 0}, [0, 0, 1]) == 1
    output = commands.run(tmp_path, "export", "latest", "--out", "agent.onnx", "--mlflow")
    assert "Inputs: observation.gear, observation.place, action_mask, memory. Outputs: action, next_memory." in output
    assert str(Path(rlsweep.__file__).parent).encode() not in (tmp_path / "agent.onnx").read_bytes()

    memory = [0] * int(re.search(r"zeros \[batch, (\d+)", output)[1])
    columns = {"observation": {"place": [[1, 2]], "gear": [0]}, "action_mask": [[1, 0, 0]], "memory": [memory]}
    row = {"observation": {"place": [1, 2], "gear": 0}, "action_mask": [1, 0, 0], "memory": memory}
    *good, bad = answers(
        tmp_path, output, [{"inputs": columns}, {"instances": [row]}, {"dataframe_records": [row]}, {"inputs": [[1]]}]
    )
    assert [answer.get("predictions", [answer])[0] for answer in good] == [[-1]] * 3
    assert "'place': '[batch, 2]'" in bad["error"]


@pytest.mark.slow
def test_a_served_agent_answers_every_form_of_request_as_the_agent_does(tmp_path):
    commands.run(tmp_path, "environment=pendulum", "total_steps=500", *commands.QUICK)
    batch, agent = [[1, 0, 0.5], [0, -1, -3]], rlsweep.load("latest", runs_dir=tmp_path / "runs")
    requests = [
        {"inputs": batch},
        {"instances": batch},
        {"inputs": {"observation": batch}},
        {"dataframe_split": {"data": batch}},
    ]
    for answer in answers(tmp_path, commands.run(tmp_path, "export", "latest", "--mlflow"), requests):
        assert "predictions" in answer, answer
        np.testing.assert_allclose(answer["predictions"], list(map(agent.act, batch)), atol=1e-5)

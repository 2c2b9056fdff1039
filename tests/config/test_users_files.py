import pytest

import commands

GOOD = "# @package _global_\n# caf\xe9\nseed: 41\nalgorithm:\n  gamma: 0.5\n"


def composed(folder, content, name="experiment/mine.yaml", arguments=("--cfg", "job"), status=0):
    (folder / "conf" / name).parent.mkdir(parents=True)
    (folder / "conf" / name).write_bytes(content)
    return commands.run(folder, "-cd", "conf", "experiment=mine", *arguments, status=status)


@pytest.mark.parametrize("content", [GOOD.replace("\n", "\r\n").encode("utf-8-sig"), f"---\n# Mine\n{GOOD}".encode()])
def test_a_file_saved_on_windows_or_with_a_preamble_reads_as_a_clean_one(content, tmp_path):
    assert "\nseed: 41" in "\n" + composed(tmp_path, content)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "mine.yaml is empty"),
        (GOOD.encode("latin-1"), "mine.yaml, line 2: this is not UTF-8"),
        (GOOD.replace("  ", "\t").encode(), "mine.yaml, line 5: found character"),
        (f"{GOOD}seed: 2".encode(), "mine.yaml, line 6: found duplicate key seed"),
        (GOOD.replace("41", "010").encode(), "mine.yaml, line 3: YAML reads 010 as 8"),
        (GOOD.replace("gamma", "gama").encode(), "mine.yaml, line 5)"),
        (GOOD.replace("0.5", "0,5").encode(), "mine.yaml, line 5)"),
    ],
)
def test_a_broken_file_gets_its_name_and_line(content, message, tmp_path):
    assert message in composed(tmp_path, content, arguments=(), status=2)


@pytest.mark.parametrize("name", ["preset/ppo_cartpole.yaml", "experiment/mine.yml", "config.yaml"])
def test_a_file_that_hydra_would_pass_over_is_refused(name, tmp_path):
    assert f"would ignore {tmp_path}/conf/{name}" in composed(tmp_path, GOOD.encode(), name, status=2)

"""Filming an episode."""

import dataclasses
import os
from contextlib import closing
from pathlib import Path

from rlsweep.errors import UsageError, describe, missing_extra
from rlsweep.nn import Policy
from rlsweep.store.files import replacing
from rlsweep.training.evaluation import Evaluator
from rlsweep.training.job import Job

_MOST_FRAMES, _FRAMES_A_SECOND = 3600, 30


def film(policy: Policy, job: Job, seed: int, path: Path) -> Path:
    """A frame for each step, for two minutes of video at most."""
    try:
        import imageio
    except ImportError as error:
        raise missing_extra("A video", "video") from error
    if not (filmed := job.evaluated_on.for_filming):
        raise UsageError(f"{job.environment.name} has no picture to film.")
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # or pygame looks for a screen, and complains of having none
    alone = dataclasses.replace(job.evaluation, episodes=1, max_episode_steps=_MOST_FRAMES, baselines=())
    job = dataclasses.replace(job, evaluated_on=filmed, evaluation=alone)
    with closing(Evaluator(job, [seed], purpose="test")) as evaluator, replacing(path) as draft:
        envs = evaluator.envs
        with imageio.get_writer(draft, fps=_FRAMES_A_SECOND, macro_block_size=2, ffmpeg_log_level="error") as writer:

            def shoot() -> bool:
                try:
                    picture = envs.picture()
                    writer.append_data(picture[len(picture) % 2 :, len(picture[0]) % 2 :])  # the codec needs even sides
                except Exception as error:
                    hint = " Without a screen, set MUJOCO_GL=egl or osmesa." * ("GL" in describe(error))
                    raise UsageError(f"{job.environment.name} cannot be drawn. {describe(error)}{hint}") from error
                return False

            evaluator.score(policy, 0, cancelled=shoot)
    return path

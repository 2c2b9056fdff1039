from .atari import Atari as Atari
from .classic.simulator import ClassicControl as ClassicControl
from .episodes import EPISODE as EPISODE
from .gymnasium_adapter import Gymnasium as Gymnasium
from .interface import Environment as Environment
from .interface import Envs as Envs
from .interface import Step as Step
from .spaces import Spaces as Spaces

from .collector import Collector as Collector
from .collector import LocalCollector as LocalCollector
from .minibatches import minibatches as minibatches
from .returns import advantages as advantages
from .returns import standardised as standardised
from .rollout import Rollout as Rollout

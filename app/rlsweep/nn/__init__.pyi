from .actor_critic import ActorCritic as ActorCritic
from .actor_critic import Decisions as Decisions
from .backend import Backend as Backend
from .optimiser import Optimiser as Optimiser
from .policy import Policy as Policy
from .schedule import Schedule as Schedule
from .settings import Network as Network
from .settings import OptimiserName as OptimiserName

from .agent.agent import Agent as Agent
from .agent.agent import load as load

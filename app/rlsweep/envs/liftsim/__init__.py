"""Elevator dispatch, with the rules of RLSchool's LiftSim. Its quirks are kept, because the scores depend on them."""

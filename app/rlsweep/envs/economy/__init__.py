"""A model of the Zerg economy in StarCraft II, with the rules of SDSMT-SC2AI's ResourceGather. It is not the game."""

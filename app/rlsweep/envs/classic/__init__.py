"""Compiled versions of Gymnasium's classic control tasks: a file of physics each, and one simulator for all."""

"""Batched environments. Names load on first use, so that checking a config imports only what it names."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

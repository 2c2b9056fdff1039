"""Networks, policies and optimisers with a run axis, in plain torch.

Names load on first use: torch takes a second to import.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Other people's Gymnasium environments, behind the batched interface."""

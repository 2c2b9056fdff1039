"""CPU implementations of single operations. Each is tested against plain torch and holds no loss or algorithm."""

"""Format 3: A run keeps all its inputs and a record of its env's meaning, and bears its owner's mark."""

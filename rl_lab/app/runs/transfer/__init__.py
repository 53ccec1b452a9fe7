"""What one run takes over from another."""

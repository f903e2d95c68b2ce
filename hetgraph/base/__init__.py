"""What every layer shares: errors, progress, settings and stored files."""

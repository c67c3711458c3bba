"""The few things that every layer needs. Standard library only."""

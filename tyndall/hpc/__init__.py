"""Where work runs and how it survives. It sees block numbers and functions that return arrays, and no physics."""

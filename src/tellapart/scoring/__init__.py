"""From a design to an estimate of its utility."""

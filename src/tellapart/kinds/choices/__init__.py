"""What bandits and sequences share: people who choose among arms, trial after trial."""

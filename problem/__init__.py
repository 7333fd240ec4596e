"""What the user states: the space, the goal, the oracle and what it returned."""

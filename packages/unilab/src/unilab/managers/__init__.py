"""One manager for each kind of term. Each runs its terms at its moment in a step."""

"""What belongs to the built-in tasks: their robots, their tools and their own terms."""

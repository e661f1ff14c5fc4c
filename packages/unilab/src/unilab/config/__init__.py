"""From task files and command-line overrides to one frozen `Config`."""

"""Terms that follow a motion clip, after BeyondMimic. All others read the `motion` command."""

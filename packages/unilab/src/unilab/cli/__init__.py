"""The `unilab` command, a module for each verb."""

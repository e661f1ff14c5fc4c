"""The env in other libraries' terms: `unilab.adapters.gymnasium` and `unilab.adapters.rsl_rl`."""

"""The stock terms, a module for each kind. A task names them without an import path."""

"""The live runtime: node processes, their transport and their launcher."""

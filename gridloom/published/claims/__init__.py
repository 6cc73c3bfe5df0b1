"""The claims about each system. docs/published.md explains their scenarios, and has the measured figures."""

"""SimGrid platforms and profiles."""

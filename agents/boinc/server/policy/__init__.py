"""Server policies: the class that users extend, what it sees of the server, and what calls it."""

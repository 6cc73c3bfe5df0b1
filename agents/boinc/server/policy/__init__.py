"""Send and server policies: the classes that users extend, what those see of the server, and what calls them."""

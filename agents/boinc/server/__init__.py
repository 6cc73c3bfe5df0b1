"""A project's server: the `scheduler` answers clients, the `transitioner` tracks tasks, the `validator` checks them."""

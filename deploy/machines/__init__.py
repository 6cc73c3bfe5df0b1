"""The machines that nodes run on: how the launcher reaches, checks and supplies them, and the supervisor on each."""

"""gridloom: an emulator for volunteer and desktop grids."""

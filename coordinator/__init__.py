"""The place of the JoiN system in the layout. It holds no agents yet."""

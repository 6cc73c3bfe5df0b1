"""Tables, as people save or type them."""

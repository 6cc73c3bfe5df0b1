"""Sending, routing and delivering messages; requests and replies; message faults."""

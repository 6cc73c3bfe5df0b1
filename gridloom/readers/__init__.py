"""Readers for the input files of the field."""

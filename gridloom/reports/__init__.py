"""`gridloom report`: a run, a comparison, a sweep or a game as one HTML file that needs no network."""

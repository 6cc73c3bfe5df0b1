"""`gridloom reproduce`: tests what was published about the four systems against gridloom's own runs.

`claims/` has the claims, and `scenarios/` their scenarios. The modules here select, measure, judge and print them.
"""

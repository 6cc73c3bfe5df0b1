"""The table reader that every tabular format uses.

A format describes its columns in a `Schema`. `Table` finds the header and splits the rows. The format then streams
those rows through `NumberParser`, or has `Columns` parse whole columns with units and dates.
"""

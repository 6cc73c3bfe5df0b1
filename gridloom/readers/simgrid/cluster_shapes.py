"""Reads the `topo_parameters` of a SimGrid cluster."""

from __future__ import annotations

import re

from gridloom.model.errors import InputError
from gridloom.model.network.cluster_zones import Dragonfly, FatTree, Shape, Torus

MAX_LEVELS = 32
"""Of a fat tree, and the dimensions of a torus."""

_FORMS = {
    "TORUS": 'Give the size of each dimension, like "3,2,2".',
    "FAT_TREE": 'Give the levels, then each level\'s children, parents and parallel links, like "2;4,4;1,2;1,2".',
    "DRAGONFLY": 'Give the groups, chassis and routers, each with its links, then a router\'s hosts: "3,4;4,3;5,1;2".',
}
TOPOLOGIES = ("FLAT", *_FORMS)


def parse_shape(topology: str, text: str) -> Shape:
    rows = [row.split(",") for row in text.strip().removesuffix(";").split(";")]
    if all(len(row) <= MAX_LEVELS and all(re.fullmatch(r"\s*0*[1-9]\d{0,8}\s*", n) for n in row) for row in rows):
        parts = [list(map(int, row)) for row in rows]
        widths = list(map(len, parts))
        if topology == "TORUS" and len(parts) == 1:
            return Torus(parts[0])
        if topology == "FAT_TREE" and widths == [1, *[parts[0][0]] * 3]:
            return FatTree(*parts[1:])
        if topology == "DRAGONFLY" and widths == [2, 2, 2, 1]:
            if parts[0][0] > parts[2][0]:
                problem = f"a dragonfly of {parts[0][0]} groups needs as many routers in a chassis, not {parts[2][0]}"
                raise InputError(problem, "Router g of a group's first chassis holds the link to group g.")
            return Dragonfly(parts[0], parts[1], parts[2], parts[3][0])
    raise InputError(f"{text!r:.60} does not describe a {topology} of up to {MAX_LEVELS} levels", _FORMS[topology])

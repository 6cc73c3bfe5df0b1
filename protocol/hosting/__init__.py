"""The half of a runtime that does not depend on the clock.

Timers, requests, interruptions, faults and records are written once, here, so that they mean the same in a
virtual run and in a live one. A runtime adds the pace, the asyncio loop and, if it has several nodes, a wire.
"""

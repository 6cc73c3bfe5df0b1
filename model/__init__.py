"""What is emulated: hosts, availability, links, routing, faults, the workload and their units."""

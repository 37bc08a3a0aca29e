"""DAgger with attacks: the oracle labels the positions where an attack on the network went."""

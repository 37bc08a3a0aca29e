"""The policies that ship with Freak Wave."""

"""Utilities that every layer may use. They import no other netsieve package."""

"""Servers, wheels and made-up records for the tests."""

"""The types and errors that every layer shares. Imports only NumPy."""

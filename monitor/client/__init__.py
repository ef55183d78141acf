"""Sends events to a daemon. It runs in other people's servers, so it imports only msgspec and the standard library."""

"""Deploys Consort on an emulator, and stands in for what the emulator lacks."""

"""Runs shell scripts on the build machine or in a guest, and reads what ktally printed."""

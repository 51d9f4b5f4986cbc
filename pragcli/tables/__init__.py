"""Reads users' tables however they were saved, and edits them in place."""

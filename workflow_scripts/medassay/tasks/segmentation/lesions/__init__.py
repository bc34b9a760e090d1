"""Lesion by lesion: each connected region of a structure is found, missed or false."""

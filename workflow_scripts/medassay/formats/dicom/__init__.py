"""Reads DICOM files: image series, segmentations (SEG) and radiotherapy structure sets (RTSTRUCT).

`files` tells what a file is, `series` reads images, and `structures` reads a SEG or an RTSTRUCT. A header holds a
patient's personal details, so no message or note here quotes one, nor any UID.
"""

"""medassay: can a medical-imaging model's results be believed?

The stable interface is the command line, the config and the result files. Of the Python names, only those in
`__all__` are public; every submodule is private and may change.
"""

__version__ = "0.1.0"
__all__ = ["__version__"]

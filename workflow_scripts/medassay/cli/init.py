"""`medassay init`: a config to start from."""

import shlex
from argparse import Namespace
from pathlib import Path

from medassay import resources
from medassay.errors import Exit
from medassay.io.text import refuse_file
from medassay.io.write import write_text


def run(options: Namespace) -> Exit:
    text = (resources.CONFIG_TEMPLATES / f"{options.task}.yaml").read_text(encoding="utf-8")
    if options.out == "-":
        print(text, end="")
        return Exit.PASSED
    if Path(options.out).exists():
        raise refuse_file(options.out, "the file exists, and is left as it is", "Name another with --out.")
    try:
        write_text(options.out, text)
    except OSError as error:
        raise refuse_file(options.out, f"it cannot be written: {error.strerror}", "Name another with --out.") from None
    print(f"Wrote {options.out}. Edit it, then run: medassay check {shlex.quote(options.out)}")
    return Exit.PASSED

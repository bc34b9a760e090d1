"""The subcommands of `medassay`, with their arguments and help texts."""

import argparse
from pathlib import Path
from typing import TypeAlias

from medassay import __version__, resources

_EXIT_CODES = "exit codes: 0 all passed, 1 a gate failed, 2 bad input or usage, 3 a fault in medassay"

_Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def build_parser() -> argparse.ArgumentParser:
    about = (
        "Evaluates a medical-imaging model from its saved predictions, and checks the results for faults such as "
        "leakage."
    )
    parser = argparse.ArgumentParser(prog="medassay", description=about, epilog=_EXIT_CODES, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"medassay {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for add_command in (_add_run, _add_init, _add_check, _add_verify, _add_pool, _add_gate, _add_medmnist):
        add_command(commands)
    return parser


def _add_run(commands: _Commands) -> None:
    run = commands.add_parser(
        "run",
        help="run the pipeline on a config, or on the synthetic demo if none is given",
        usage="medassay run [CONFIG | --tour] [--output-dir DIR] [Snakemake's options]",
        description="Runs the pipeline on CONFIG, or on the synthetic demo. Any other options are passed on to "
        "Snakemake.",
        epilog=_EXIT_CODES,
        allow_abbrev=False,
    )
    run.add_argument(
        "--output-dir", type=Path, metavar="DIR", help="write the results here, instead of in the config's output_dir"
    )
    run.add_argument("--tour", action="store_true", help="run the long demo, which shows every kind of assessment")
    run.add_argument("--configfile", type=Path, help=argparse.SUPPRESS)


def _add_init(commands: _Commands) -> None:
    init = commands.add_parser("init", help="write a short config to start from", allow_abbrev=False)
    init.add_argument("task", choices=list(resources.config_templates()), help="the kind of assessment")
    init.add_argument(
        "--out",
        default="config.yaml",
        metavar="FILE",
        help="the file to write (default: config.yaml), or - to print the config",
    )


def _add_check(commands: _Commands) -> None:
    check = commands.add_parser("check", help="say how each input is read, and list all problems", allow_abbrev=False)
    check.add_argument("config", type=Path, help="the config file whose inputs are to be checked")


def _add_verify(commands: _Commands) -> None:
    verify = commands.add_parser(
        "verify",
        help="check that results and their inputs have not changed since the run",
        epilog="exit codes: 0 all as recorded, 1 something differs, 2 bad input or usage",
        allow_abbrev=False,
    )
    verify.add_argument("folder", type=Path, help="a results folder, or one assessment's folder in it")
    verify.add_argument(
        "--results-only",
        action="store_true",
        help="check only the results, for when the config and inputs are not available",
    )


def _add_pool(commands: _Commands) -> None:
    pool = commands.add_parser(
        "pool",
        help="combine the results of several sites, from their summaries or from published estimates",
        description="Pools the results of several sites by random effects, and gives the range to expect at a new "
        "site. A site needs to send only the site_summary.json from its results.",
        epilog="exit codes: 0 pooled, 2 bad input or usage, 3 a fault in medassay",
        allow_abbrev=False,
    )
    pool.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="a site_summary.json, a results folder, or a table with the columns site, metric and estimate, and "
        "either ci_low and ci_high, or se; write NAME=PATH to give a site a name",
    )
    pool.add_argument("--out", type=Path, required=True, metavar="DIR", help="write sites.csv and the report here")
    pool.add_argument("--model", metavar="NAME", help="the model to pool, where a site evaluated several")


def _add_gate(commands: _Commands) -> None:
    gate = commands.add_parser("gate", help="run a single check (a gate) on a single file", allow_abbrev=False)
    gates = gate.add_subparsers(dest="gate", required=True, metavar="GATE")
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--out", type=Path, metavar="JSON", help="write the result to this JSON file")
    shared.add_argument("--strict", action="store_true", help="exit with code 1 if there is a Major finding")
    shared.add_argument("--quiet", action="store_true", help="print nothing but errors")
    _add_split_gate(gates, shared)
    _add_manifest_gates(gates, shared)


def _add_split_gate(gates: _Commands, shared: argparse.ArgumentParser) -> None:
    split = gates.add_parser("split", parents=[shared], help="audit a split table for leakage", allow_abbrev=False)
    split.add_argument(
        "--splits", required=True, metavar="TABLE", help="a table with one row per patient or case, and its split"
    )
    split.add_argument("--id-col", metavar="COLUMN", help="the column that holds the patient id")
    split.add_argument("--split-col", metavar="COLUMN", help="the column that holds the split")
    split.add_argument(
        "--patient-from-case",
        metavar="REGEX",
        help="a regular expression whose first group extracts the patient id from the case id",
    )
    split.add_argument("--seed", type=int, help="the random seed with which the split was made")
    split.add_argument("--seed-file", metavar="FILE", help="a file that holds that seed")
    split.add_argument(
        "--no-require-seed", action="store_true", help="do not ask for a seed, because the split was not random"
    )
    split.add_argument(
        "--split-alias",
        action="append",
        default=[],
        metavar="NAME=SPLIT",
        help="read NAME as the split SPLIT, as in A=train; may be repeated",
    )
    split.add_argument(
        "--ids",
        choices=("lenient", "exact"),
        default="lenient",
        help="lenient (the default) treats 007 and 7 as the same id; exact does not",
    )


def _add_manifest_gates(gates: _Commands, shared: argparse.ArgumentParser) -> None:
    metrics = gates.add_parser(
        "metrics", parents=[shared], help="check that the reported metrics suit the task", allow_abbrev=False
    )
    source = metrics.add_mutually_exclusive_group(required=True)
    source.add_argument("--manifest", metavar="JSON", help="the metrics_manifest.json to check")
    source.add_argument(
        "--report", metavar="TEXT", help="a text that reports results, such as a Markdown file; needs --task"
    )
    metrics.add_argument("--task", help="the kind of model, such as classification, segmentation or regression")
    for name, file in (("uncertainty", "uncertainty_manifest.json"), ("explainability", "explainability_report.json")):
        gate = gates.add_parser(name, parents=[shared], help=f"check the claims of an {file}", allow_abbrev=False)
        gate.add_argument("--manifest", required=True, metavar="JSON", help=f"the {file} to check")


def _add_medmnist(commands: _Commands) -> None:
    medmnist = commands.add_parser("medmnist", help="evaluate and export MedMNIST", allow_abbrev=False)
    actions = medmnist.add_subparsers(dest="action", required=True, metavar="ACTION")
    actions.add_parser("available", help="list the data sets")
    info = actions.add_parser("info", help="print the details of one data set as JSON")
    save = actions.add_parser("save", help="export every split as image files, with a CSV of their labels")
    evaluate = actions.add_parser("evaluate", help="score a result file, and save it under its standard name")
    for action in (info, save):
        action.add_argument("--flag", help="the data set, such as pneumoniamnist")
    save.add_argument("--folder", help="the folder to export to")
    save.add_argument(
        "--postfix", help="the image format: png (the default), another that Pillow can write, or gif for volumes"
    )
    save.add_argument(
        "--download", nargs="?", const="True", metavar="True|False", help="download the npz file if it is missing"
    )
    save.add_argument("--nodownload", dest="download", action="store_const", const="False", help=argparse.SUPPRESS)
    save.add_argument("--size", help="the image size in pixels: 28 (the default), 64, 128 or 224")
    save.add_argument("--cores", type=int, help="the number of CPU cores to use (default: all)")
    evaluate.add_argument("--path", help="the result file, such as pneumoniamnist_test@run1.csv")
    evaluate.add_argument("--run", help="the name of the run (default: what follows @ in the file name)")
    for action in (save, evaluate):
        action.add_argument("--root", help="the folder of the npz files (default: ~/.medmnist)")
    for action in (info, save, evaluate):
        action.add_argument("values", nargs="*", help=argparse.SUPPRESS)

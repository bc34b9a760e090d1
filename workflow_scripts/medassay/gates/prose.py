"""What a results text says that it reports.

A term counts unless its clause denies it or puts it off. In doubt it does not count, since a false pass is worse than
a false alarm; a term with its value beside it always counts.
"""

import re
from collections.abc import Iterator

from medassay.gates.metrics_manifest import METRICS, Declaration
from medassay.gates.prose_terms import find_terms


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?:{pattern})(?!\w)", re.IGNORECASE)


_NEW_BLOCK = re.compile(r"\n\s*\n|\n(?=\s*(?:[-*+]\s|\d+[.)]\s|[#|]))|(?<=\|)[ \t]*\n")
_HEADING = re.compile(r"^(#+ .*)$", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<!\bvs)(?<!\be\.g)(?<!\bi\.e)(?<!\bal)[.!?](?:\s+|$)|;")
_CONTRAST = _words(
    r"but|however|whereas|while|although|though|because|since|therefore|so|instead(?! of)|(?<=, )only|and(?= we )"
    r"|(?<=, )we"
)
_AUXILIARY = r"is|are|was|were|has|have|had|could|can|will|would|did|do|does|remains?"
_VERB = _words(
    rf"{_AUXILIARY}|(?:report|use|give|compute|measure|evaluate|assess|present|show|achieve|reach|obtain)(?:s|d|ed)?|gave"
)
# A negation of a comparison, which leaves the metric reported.
_COMPARISON = (
    r"(?:(?:statistically|significantly?|clinically|meaningful|clear|any|a|be) )*"
    r"(?:only|significant\w*|differ\w*|chang\w+|improv\w+|better|worse|higher|lower|inferior|superior|affect\w*|drop\w*"
    r"|loss|gain|decreas\w+|increas\w+|reduc\w+|degrad\w+|exceed\w*|less|more|below|above|vary)\b"
)
_DENIES_WHAT_FOLLOWS = _words(
    rf"(?:no|not|never|cannot|\w+n't|without)(?! {_COMPARISON})|neither|nor|none of|rather than|instead of|in place of"
    r"|omit(?:s|ted|ting)?|skip(?:s|ped)?|lack(?:s|ed|ing)?|except|unable to|failed to|absence of"
    r"|(?:plan|intend|hope)s? to|will|future (?:work|stud\w+)"
)
_DENIES_WHAT_PRECEDES = _words(
    rf"(?:(?:{_AUXILIARY})(?: \w+ly| also)? (?:not|never|neither)|cannot|\w+n't)(?! {_COMPARISON})"
    rf"|(?:{_AUXILIARY})(?: been| also| \w+ly)* (?:omitted|skipped|unavailable|missing|absent|lacking|undefined|planned"
    r"|pending|deferred|dropped|excluded|left (?:out|for|to)|beyond|outside)|will be|remains? to be"
    r"|not (?:reported|computed|calculated|measured|assessed|evaluated|available|given|performed|done|applicable)"
    r"|(?:n/a|na|none|omitted|todo|tbd)(?= ?[|)]| ?$)"
)
_NOT_A_VALUE = r"(?!9\d ?(?:%|th) ?(?:ci|confidence|percentile|interval))"
_VALUE = re.compile(
    rf"(?: (?:score|coefficient|index|distance|value|curve)s?)?(?: ?\([^\d)]*\))?"
    rf"(?: ?(?:of|was|were|is|reached|[=:|(]))? ?{_NOT_A_VALUE}\d",
    re.IGNORECASE,
)
_JOINT = re.compile(r", and |, | and ")


def read_prose(text: str, task: str) -> Declaration:
    terms = {name for clause in _clauses(text) for name in _affirmed(clause)}
    if "average_precision" in terms:
        terms.add("map" if task == "detection" else "auprc")
    return Declaration(
        task=task,
        metrics=terms.intersection(METRICS),
        ci_reported="ci" in terms,
        n_classes=3 if "multiclass" in terms else None,
        averaging=terms & {"averaging"},
        match_criterion="stated" if "match" in terms else "",
        interaction_axis=terms & {"axis"},
        initial_vs_converged="convergence" in terms,
        per_case_time="time" in terms,
        downstream_task=terms & {"downstream"},
    )


def _clauses(text: str) -> Iterator[str]:
    text = re.sub(r"<!--.*?-->|</?su[bp]>|https?://\S+", "", text, flags=re.DOTALL)
    # A list that a denial introduces is denied with it.
    text = re.sub(r":[ \t]*\n\s*((?:[ \t]*[-*+] .*\n?)+)", _inline_list, text)
    for block in _NEW_BLOCK.split(_HEADING.sub(r"\1\n", text)):
        plain = re.sub(r"[*`$\\{}]", "", block).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        plain = re.sub(r"[\s_\u2010-\u2013-]+", " ", plain).replace(" ,", ",")
        for sentence in _SENTENCE_END.split(plain):
            yield from _CONTRAST.split(sentence)


def _inline_list(match: re.Match[str]) -> str:
    lead = match.string[: match.start()].rpartition("\n")[2].rpartition(". ")[2]
    if not _DENIES_WHAT_FOLLOWS.search(lead):
        return match[0]
    return ": " + ", ".join(line.strip()[2:].rstrip(".;") for line in match[1].splitlines()) + "\n\n"


def _affirmed(clause: str) -> Iterator[str]:
    terms = find_terms(clause)
    denied = [_subject_of(clause, match.start(), terms) for match in _DENIES_WHAT_PRECEDES.finditer(clause)]
    denied += [_object_of(clause, match.end()) for match in _DENIES_WHAT_FOLLOWS.finditer(clause)]
    for start, end, names in terms:
        if _VALUE.match(clause, end) or not any(start in span for span in denied):
            yield from names


def _object_of(clause: str, start: int) -> range:
    """To the end of the clause or of its brackets, or to where `, and` starts a statement with a verb of its own."""
    ends = [len(clause)]
    if clause.count("(", 0, start) > clause.count(")", 0, start) and ")" in clause[start:]:
        ends.append(clause.index(")", start))
    if (joint := clause.find(", and ", start)) >= 0 and _VERB.search(clause, 0, joint) and _VERB.search(clause, joint):
        ends.append(joint)
    return range(start, min(ends))


def _subject_of(clause: str, end: int, terms: list[tuple[int, int, list[str]]]) -> range:
    """Back to the clause's start, or to an earlier statement's end, as in "we give Dice and NSD is omitted"."""
    verbs = [
        verb for verb in _VERB.finditer(clause, 0, end) if not re.search(r"(which|that) $", clause[: verb.start()])
    ]
    if not verbs:
        return range(end)
    after_verb = verbs[-1].end()
    if (joint := clause.rfind(", and ", after_verb, end)) >= 0:
        return range(joint, end)
    if found := _JOINT.search(clause, after_verb, end):
        if any(found.start() <= start < end for start, _, _ in terms):
            return range(found.start(), end)
        return range(0)
    return range(after_verb, end)

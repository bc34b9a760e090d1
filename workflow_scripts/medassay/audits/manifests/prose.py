"""Reads what a results text says that it reports.

A term counts unless its clause denies it or puts it off. In doubt it does not count, since a false pass is worse than
a false alarm; a term with its value beside it always counts.
"""

import re
from collections.abc import Iterator
from itertools import zip_longest

from medassay.audits.manifests.metrics_manifest import Declaration
from medassay.audits.manifests.prose_terms import Term, TermFinder
from medassay.audits.manifests.task_rules import ManifestRules


def _words(pattern: str) -> re.Pattern[str]:
    """Compiles a pattern that matches whole words in any case."""
    return re.compile(rf"(?<!\w)(?:{pattern})(?!\w)", re.IGNORECASE)


_COMMENT_TAG_OR_LINK = re.compile(r"<!--.*?-->|</?su[bp]>|https?://\S+", re.DOTALL)
_LIST_AFTER_COLON = re.compile(r":[ \t]*\n\s*(?P<items>(?:[ \t]*[-*+] .*\n?)+)")
_TABLE = re.compile(r"(?:^ *\|.*\|[ \t]*(?:\n|\Z))+", re.MULTILINE)
_RULE_CELL = re.compile(r":?-+:?")  # of the line under a table's header
_HEADING_OF_A_DENIAL = re.compile(r"^#+ (.*)\n\s*(?=(?:not \w+|n/a|none|omitted)\.?$)", re.IGNORECASE | re.MULTILINE)
_MARKUP = re.compile(r"[*`$\\{}]")
_WORD_GAP = re.compile(r"[\s_\u2010-\u2013-]+")
_NEW_BLOCK = re.compile(r"\n\s*\n|\n(?=\s*(?:[-*+]\s|\d+[.)]\s|[#|]))|(?<=\|)[ \t]*\n")
_HEADING = re.compile(r"^(#+ .*)$", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<!\bvs)(?<!\be\.g)(?<!\bi\.e)(?<!\bal)[.!?](?:\s+|$)|;(?![^()]*\))")
_PARENTHESIS = re.compile(r", (?:however|therefore|though|(?:al)?though [^,]*|while [^,]*),", re.IGNORECASE)
_CITATION = re.compile(r" ?\[[\d, ;]+\]")
# A sentence about other people's results, or about what might be done, reports nothing.
_NOT_OURS = _words(
    r"(?:previous|prior|earlier|other|published|recent) (?:\w+ )?(?:work|stud(?:y|ies)|papers?|reports?|literature)"
    r"(?: \w+)? (?:report|achiev|obtain|show|found|reach)\w*|et al\.? (?:report|achiev|obtain|found|reach)\w*"
    r"|non maximum suppression|nms"
)
_DENIES_A_PRONOUN = _words(
    r"(?:not|never|\w+n't) (?:report|compute|calculate|measure|use|give|include|assess) (?:it|them|this|these)"
    r"|omit(?:ted)? (?:it|them)|(?:it|they) (?:is|are|was|were) (?:omitted|not (?:reported|computed|used|given))"
)
_EMPTY_CELL = re.compile(r"[\s\u2013\u2014?-]*|n/?a|nr|none|tbd|not \w+", re.IGNORECASE)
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
    rf"(?:(?<!with )no|not|never|cannot|\w+n't|(?<!with and )(?<!with or )without)(?! {_COMPARISON})"
    r"|with no(?= (?:\w+ )?(?:confidence|CIs?|intervals?))|neither|nor|none of|rather than|instead of|in place of"
    r"|omit(?:s|ted|ting)?|skip(?:s|ped)?|lack(?:s|ed|ing)?|except|unable to|impossible to|failed to|absence of"
    r"|(?:plan|intend|hope)s? to|will|may|might|future (?:work|stud\w+)"
)
_DENIES_WHAT_PRECEDES = _words(
    rf"(?:(?:{_AUXILIARY})(?: \w+ly| also)? (?:not|never|neither)|cannot|\w+n't)(?! {_COMPARISON})"
    rf"|(?:{_AUXILIARY})(?: been| also| \w+ly)* (?:omitted|skipped|unavailable|missing|absent|lacking|undefined|planned"
    r"|pending|deferred|dropped|excluded|left (?:out|for|to)|beyond|outside)"
    r"|(?:will|should|must|would) be|remains? to be"
    r"|not (?:reported|computed|calculated|measured|assessed|evaluated|available|given|performed|done|applicable)"
    r"|(?:n/a|na|none|omitted|todo|tbd)(?= ?[|)]| ?$)"
)
# A value has a decimal point or a unit, or follows a verb. That leaves out a citation, and the 95 of a name.
_VALUE = re.compile(
    r"(?: (?:score|coefficient|index|distance|value|curve)s?)?(?: ?\([^\d)]*\))?"
    r"(?: ?(?:of|was|were|is|reached|=) ?\d|(?: ?[:|(] ?| )(?:\d*\.\d|(?!9\d ?%)\d+ ?(?:%|mm|db)))",
    re.IGNORECASE,
)
_INTERVAL = re.compile(r"\d\.\d+%? ?[(\[]\d*\.\d+%? ?(?:[,\u2013-]|to) ?\d*\.\d+%?[)\]]")
_RELATIVE_PRONOUN_AT_END = re.compile(r"(which|that) $")
_CONJUNCTION = re.compile(r", and |, | and ")


def read_prose(text: str, task: str, rules: ManifestRules) -> Declaration:
    """Returns what a text declares, so that the metrics gate can judge it as it does a manifest.

    A text is not read for which averaging, criterion, axis or downstream task it names, or for how many classes. Those
    fields get a stand-in value, since the checks ask only whether there is one.

    Args:
        text: Plain text or Markdown.
        task: The task family that the text is about.
        rules: That family's rules.
    """
    finder = TermFinder(rules.own_phrases)
    terms = {name for clause in _clauses(text) for name in _affirmed(clause, finder.find(clause))}
    if "average_precision" in terms:
        terms.add(rules.average_precision_means)
    return Declaration(
        task=task,
        metrics=terms.intersection(rules.metrics),
        ci_reported="ci" in terms or bool(_INTERVAL.search(text)),
        n_classes=3 if "multiclass" in terms else None,
        averaging=terms & {"averaging"},
        match_criterion="stated" if "match" in terms else "",
        interaction_axis=terms & {"axis"},
        initial_vs_converged="convergence" in terms,
        per_case_time="time" in terms,
        downstream_task=terms & {"downstream"},
    )


def _clauses(text: str) -> Iterator[str]:
    """Yields the clauses that speak of the authors' own results, as plain words."""
    for block in _blocks(text):
        for sentence in _sentences(block):
            clauses = [clause for clause in _CONTRAST.split(sentence) if clause.strip(" ,")]
            for clause, following in zip_longest(clauses, clauses[1:], fillvalue=""):
                if _NOT_OURS.search(clause):
                    continue
                # "..., so we do not report it" denies what the clause before it named.
                yield f"no {clause}" if _DENIES_A_PRONOUN.search(following) else clause


def _blocks(text: str) -> list[str]:
    """Splits Markdown into paragraphs, headings, list items and table rows, keeping a denial with what it denies."""
    text = _COMMENT_TAG_OR_LINK.sub("", text)
    text = _LIST_AFTER_COLON.sub(_inline_denied_list, text)
    text = _TABLE.sub(_without_empty_cells, text)
    text = _HEADING_OF_A_DENIAL.sub(r"\1: ", text)
    return _NEW_BLOCK.split(_HEADING.sub(r"\1\n", text))


def _sentences(block: str) -> list[str]:
    """Splits a block into sentences without markup, hyphens, citations or a parenthesis such as ", however,"."""
    plain = _MARKUP.sub("", block).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    plain = _WORD_GAP.sub(" ", plain).replace(" ,", ",")
    plain = _PARENTHESIS.sub("", _CITATION.sub("", plain))
    return _SENTENCE_END.split(plain)


def _without_empty_cells(table: re.Match[str]) -> str:
    """Drops the name of a table's row, or of its column, where no cell has a value."""
    rows = _table_rows(table[0])
    if len(rows) > 1:
        header, *body = rows
        for column in range(1, len(header)):
            if _have_no_value([row[column] for row in body if column < len(row)]):
                header[column] = ""
    lines = []
    for row in rows:
        values = row[1:]
        # Wholly blank cells do not deny the row's name, as "n/a" does.
        is_denied = any(values) and _have_no_value(values)
        if not is_denied:
            lines.append(f"| {' | '.join(row)} |\n")
    return "".join(lines)


def _table_rows(table: str) -> list[list[str]]:
    rows = []
    for line in table.splitlines():
        cells = [cell.strip() for cell in line.strip().strip("|").split("|")]
        if not all(map(_RULE_CELL.fullmatch, cells)):
            rows.append(cells)
    return rows


def _have_no_value(cells: list[str]) -> bool:
    return all(map(_EMPTY_CELL.fullmatch, cells))


def _inline_denied_list(match: re.Match[str]) -> str:
    """Joins a list to the sentence that introduces it where that is a denial, so that each item is denied with it."""
    line_before = match.string[: match.start()].rpartition("\n")[2]
    introduction = line_before.rpartition(". ")[2]
    if not _DENIES_WHAT_FOLLOWS.search(introduction):
        return match[0]
    items = [line.strip()[2:].rstrip(".;") for line in match["items"].splitlines()]
    return f": {', '.join(items)}\n\n"


def _affirmed(clause: str, terms: list[Term]) -> Iterator[str]:
    """Yields the names of the terms that a clause gives a value for, or at least does not deny."""
    denied = [_subject_of(clause, match.start(), terms) for match in _DENIES_WHAT_PRECEDES.finditer(clause)]
    denied += [_object_of(clause, match.end()) for match in _DENIES_WHAT_FOLLOWS.finditer(clause)]
    for term in terms:
        has_value = _VALUE.match(clause, term.end)
        if has_value or not any(term.start in span for span in denied):
            yield from term.names


def _object_of(clause: str, start: int) -> range:
    """Returns the span that a denial ending at `start` covers.

    It runs to the end of the clause or of its brackets, or to where `, and` starts a statement with its own verb.
    """
    end = len(clause)
    is_in_brackets = clause.count("(", 0, start) > clause.count(")", 0, start)
    if is_in_brackets and ")" in clause[start:]:
        end = clause.index(")", start)
    next_statement = clause.find(", and ", start)
    if next_statement >= 0 and _VERB.search(clause, 0, next_statement) and _VERB.search(clause, next_statement):
        end = min(end, next_statement)
    return range(start, end)


def _subject_of(clause: str, end: int, terms: list[Term]) -> range:
    """Returns the span that a denial starting at `end` covers.

    It runs back to the clause's start, or to an earlier statement's end, as in "we give Dice and NSD is omitted".
    """
    main_verbs = [
        verb for verb in _VERB.finditer(clause, 0, end) if not _RELATIVE_PRONOUN_AT_END.search(clause, 0, verb.start())
    ]
    if not main_verbs:
        return range(end)
    after_verb = main_verbs[-1].end()
    last_statement = clause.rfind(", and ", after_verb, end)
    if last_statement >= 0:
        return range(last_statement, end)
    conjunction = _CONJUNCTION.search(clause, after_verb, end)
    if conjunction is None:
        return range(after_verb, end)
    if any(conjunction.start() <= term.start < end for term in terms):
        return range(conjunction.start(), end)
    return range(0)

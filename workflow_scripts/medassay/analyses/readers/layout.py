"""Which cells of a table are ratings, and whose: with a row for each rating, or with a column for each reader."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from medassay.analyses.readers.names import key_of
from medassay.analyses.readers.options import Readers, readers_of
from medassay.cohort.columns import available, find_case_column, find_role, find_stated, known_names, missing_role
from medassay.cohort.columns import require_named as require_column
from medassay.formats.tables import Column, Table, name_key, read_table
from medassay.formats.values import word_key
from medassay.notes import Note
from medassay.phrases import quoted
from medassay.settings import Assessment
from medassay.tasks.classification.class_columns import TRUTH_WORDS, find_families, stated_family
from medassay.tasks.classification.classes import LabelKeys

# A later tier is looked at only where the earlier ones find nothing.
_RATING_NAMES = (
    "rating ratings reader_rating reader_score likert",
    "score scores confidence probability prob suspicion birads pirads lungrads value measurement",
    "call decision recall prediction pred response answer assessment read reading",
    "grade diagnosis category class",
)
_READER_NAMES = "reader reader_id reader_name rater rater_id radiologist pathologist observer annotator judge"
# These may as well describe the case, so they give the arm only where they differ between the rows of one case.
_MAYBE_ARM = "modality modality_id treatment condition mode reading_mode aid aided ai with_ai"
_UNAIDED_ARM = re.compile(r"unaided|unassisted|(without|no)[ _-]?(ai|cad|aid)\b", re.IGNORECASE)
_CLASS_NAMES = "finding class target pathology"
_READER_IN_HEADER = re.compile(
    r"(?<![^\W_])(?:(?:reader|rater|radiologist|rad|pathologist|observer|obs|annotator|judge|expert|doctor)"
    r"[ _.#-]*(?:\d+|[a-z])|[rj][ _]?\d+|(?:dr|prof)[ _.]+[^\W_]+)(?![^\W_])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class RatingColumn:
    """A column of ratings, with what its header says of them. What it does not say is empty."""

    column: Column
    reader: str = ""
    arm: str = ""
    target: str = ""


@dataclass(frozen=True)
class Layout:
    """A table of ratings, and the role of each of its columns. A role without a column is in the headers, or absent.

    Attributes:
        target: The column that says which finding a row rates.
        calls: The readers' own decisions, beside their ratings.
        passed_over: Where each reader has a column, the columns that have no role and were not taken for readers.
    """

    table: Table
    case: Column
    ratings: list[RatingColumn]
    reader: Column | None = None
    arm: Column | None = None
    target: Column | None = None
    calls: Column | None = None
    passed_over: list[str] = field(default_factory=list)

    def columns_of_the_readings(self) -> list[Column]:
        """Returns those that say something of a reading, and not of its case."""
        roles = [self.reader, self.arm, self.target, self.calls]
        return [*filter(None, roles), *(rating.column for rating in self.ratings)]

    def describe(self) -> Note:
        roles = {"readers": self.reader, "arms": self.arm, "findings": self.target, "calls": self.calls}
        others = "".join(f", the {role} from {column.name!r}" for role, column in roles.items() if column)
        return Note(
            "RATING_COLUMNS",
            "In {file}, the ratings were read from {ratings}{others}, and the cases from {case!r}.",
            file=self.table.file_name,
            ratings=quoted((rating.column.name for rating in self.ratings), most=20),
            others=others,
            case=self.case.name,
        )


def read_layout(settings: Assessment, classes: Sequence[str], case_column: str = "") -> Layout:
    """Reads the table that `readers.ratings` names.

    Args:
        classes: Those that may each have a column of ratings.
        case_column: The name of the column of ids in the cases table.
    """
    options = readers_of(settings)
    names = known_names(settings.columns, "reader", "arm", "rating") | {case_column, *(options.names or ())}
    table = read_table(str(options.ratings), known_names=names)
    if not len(table):
        raise table.refuse("the table has no rows", "Add the readers' ratings.", code="EMPTY_FILE")
    case = (table.find(case_column) if case_column else None) or find_case_column(table, settings.columns)
    case = case or find_role(table, "patient", settings.columns)
    if case is None:
        raise missing_role(table, "case")

    reader = _stated_or_named(table, "reader", _READER_NAMES, settings)
    target = _first_named(table, _CLASS_NAMES) if settings.task == "multilabel" else None
    arm = _stated_or_named(table, "arm", "arm arm_id study_arm", settings)
    arm = arm or _unstated_arm(table, case)
    calls = require_column(table, options.call_column, "`readers.call_column`") if options.call_column else None
    spare = _without(table.columns, [case, reader, arm, target, calls, *_columns_of_the_cases(table, settings)])
    if reader:
        ratings = _rating_columns(table, spare, [] if target else classes, settings)
        return Layout(table, case, ratings, reader, arm, target, calls)
    if calls:
        cause = "`readers.call_column` needs a row for each rating, but no reader column was found"
        raise table.refuse(cause, "Name it with `columns: {reader: NAME}`.", code="MISSING_COLUMN")
    ratings = _reader_columns(table, spare, options, classes if settings.task == "multilabel" else [], settings)
    if arm and ratings[0].arm:
        cause = f"both the column {arm.name!r} and the readers' headers seem to name arms"
        raise table.refuse(cause, "Keep one column for each reader.", code="AMBIGUOUS_COLUMN")
    label = find_role(table, "label", settings.columns)
    passed_over = [] if options.names else _without(spare, [label, *(rating.column for rating in ratings)])
    return Layout(table, case, ratings, None, arm, target, passed_over=[column.name for column in passed_over])


def columns_of_marks(table: Table, settings: Assessment) -> tuple[Column, Column | None]:
    """Returns the columns of the reader and of the arm, in a table with a row for each mark of a lesion."""
    reader = _stated_or_named(table, "reader", _READER_NAMES, settings)
    if reader is None:
        remedy = f"Name it with `columns: {{reader: NAME}}`. {available(table)}"
        raise table.refuse("no column says which reader made each mark", remedy, code="MISSING_COLUMN")
    return reader, _stated_or_named(table, "arm", f"arm arm_id study_arm {_MAYBE_ARM}", settings)


def _stated_or_named(table: Table, role: str, usual_names: str, settings: Assessment) -> Column | None:
    """A misspelt name must not leave the study without its arms."""
    if stated := settings.columns.get(role):
        return find_stated(table, role, settings.columns) or require_column(table, stated[0], f"`columns.{role}`")
    return _first_named(table, usual_names)


def _first_named(table: Table, names: str) -> Column | None:
    return next(filter(None, map(table.find, names.split())), None)


def _unstated_arm(table: Table, case: Column) -> Column | None:
    """Arms of different cases are found by the name of one of them, so that they are refused and not pooled."""
    n_cases = len(set(case.cells))
    for column in filter(None, map(table.find, _MAYBE_ARM.split())):
        distinct = set(column.cells)
        # A model's call that the reader was shown differs between a case's rows too, but is blank in the unaided arm.
        if len(distinct) < 2 or not all(map(str.strip, distinct)):
            continue
        differs_within_a_case = len(set(zip(case.cells, column.cells, strict=True))) > n_cases
        if differs_within_a_case or any(map(_UNAIDED_ARM.search, distinct)):
            return column
    return None


def _without(columns: Sequence[Column], taken: Sequence[Column | None]) -> list[Column]:
    return [column for column in columns if not column.unnamed and not any(column is other for other in taken)]


def _columns_of_the_cases(table: Table, settings: Assessment) -> list[Column | None]:
    roles = [find_role(table, role, settings.columns) for role in ("patient", "split", "fold", "site", "date")]
    return [*roles, *(table.find(factor["column"]) for factor in settings.subgroups.values() if "column" in factor)]


def _rating_columns(
    table: Table, spare: list[Column], classes: Sequence[str], settings: Assessment
) -> list[RatingColumn]:
    """Returns the one column of ratings, or one for each class, in a table with a row for each reading."""
    if name := readers_of(settings).rating_column:
        return [RatingColumn(require_column(table, name, "`readers.rating_column`"))]
    if by_class := _columns_by_class(table, classes, settings):
        return by_class
    if stated := find_stated(table, "score", settings.columns):
        return [RatingColumn(stated)]
    if len(spare) == 1 and settings.cases != table.path:
        return [RatingColumn(spare[0])]
    spare = _without(spare, [find_stated(table, "label", settings.columns)])
    remedy = "Name it with `rating_column` under `readers`."
    for tier in _RATING_NAMES:
        keys = set(map(name_key, tier.split()))
        matches = [column for column in spare if name_key(column.name) in keys]
        if len(matches) > 1:
            cause = f"{quoted(column.name for column in matches)} could each be the ratings"
            raise table.refuse(cause, f"Decide which column is meant. {remedy}", code="AMBIGUOUS_COLUMN")
        if matches:
            return [RatingColumn(matches[0])]
    raise table.refuse("no column of ratings was found", f"{remedy} {available(table)}", code="MISSING_COLUMN")


def _columns_by_class(table: Table, classes: Sequence[str], settings: Assessment) -> list[RatingColumn]:
    if settings.task not in ("multilabel", "multiclass") or not classes:
        return []
    keys = LabelKeys(settings)
    families = find_families(table, {name: keys.spellings(name) for name in classes})
    families = [family for family in families if len(family.columns) == len(classes)]
    if stated := stated_family(families, settings.columns.get("score", ())):
        families = [stated]
    else:
        labels = stated_family(families, settings.columns.get("label", ()))
        families = [family for family in families if family is not labels and not family.words & TRUTH_WORDS]
    if len(families) > 1:
        cause = f"{quoted(family.pattern for family in families)} could each be the ratings"
        remedy = f"Choose one, as in `columns: {{score: '{families[0].pattern}'}}`."
        raise table.refuse(cause, remedy, code="AMBIGUOUS_COLUMN")
    return [RatingColumn(family.columns[name], target=name) for family in families for name in classes]


def _reader_columns(
    table: Table, spare: list[Column], options: Readers, classes: Sequence[str], settings: Assessment
) -> list[RatingColumn]:
    """Returns each column whose header names a reader. The rest of a header may name an arm or a finding."""
    found = [(column, *parts) for column in spare if (parts := _split_header(column.name, options.names))]
    if not found:
        remedy = (
            "Name it with `columns: {reader: NAME}`. If each reader has a column, list those columns in `names` under "
            f"`readers`. {available(table)}"
        )
        raise table.refuse("no reader column was found", remedy, code="MISSING_COLUMN")
    rests = [rest for _, _, rest in found]
    has_one_column_each = len({key_of(reader) for _, reader, _ in found}) == len(found)
    if has_one_column_each and len(set(map(word_key, rests))) == 1:
        return [RatingColumn(column, reader) for column, reader, _ in found]
    keys = LabelKeys(settings)
    if classes and set(map(keys, rests)) <= set(map(keys, classes)):
        return [RatingColumn(column, reader, target=rest) for column, reader, rest in found]
    if has_one_column_each or not all(rests):
        cause = (
            f"the headers {quoted(column.name for column, _, _ in found)} repeat a reader, or do not follow one pattern"
        )
        remedy = "List the readers' columns in `names` under `readers`, or name them as in r1_unaided and r1_aided."
        raise table.refuse(cause, remedy, code="AMBIGUOUS_COLUMN")
    return [RatingColumn(column, reader, arm=rest) for column, reader, rest in found]


def _split_header(header: str, names: Sequence[str] | None) -> tuple[str, str] | None:
    """Returns the reader whom a header names, and the rest of it."""
    if names is None:
        match = _READER_IN_HEADER.search(header)
        return (match[0], _rest_of(match)) if match else None
    for name in sorted(names, key=len, reverse=True):
        if key_of(name) == key_of(header):
            return name, ""
        if match := re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", header, re.IGNORECASE):
            return name, _rest_of(match)
    return None


def _rest_of(match: re.Match[str]) -> str:
    parts = (match.string[: match.start()], match.string[match.end() :])
    return " ".join(filter(None, (part.strip(" _.:,-()[]") for part in parts)))

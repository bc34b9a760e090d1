"""Three reporting checklists: each item's number, its topic in our own words, and what a run could show of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto


class Evidence(Enum):
    """What a run can contribute to an item. `evidence.py` says whether this run did."""

    ANNOTATORS = auto()
    CHARACTERISTICS = auto()
    COHORT_DIFFERENCES = auto()
    CROSS_TABLE = auto()
    DATES = auto()
    DIAGNOSTIC_ACCURACY = auto()
    DISJOINT = auto()
    ERRORS = auto()
    EXPLANATIONS = auto()
    EXTERNAL = auto()
    FAIRNESS = auto()
    FLOW = auto()
    INTERNAL = auto()
    METRICS = auto()
    MISSING_DATA = auto()
    PARTITIONS = auto()
    PERFORMANCE = auto()
    PERFORMANCE_WITH_SUBGROUPS = auto()
    ROBUSTNESS = auto()
    SITES = auto()
    SOFTWARE = auto()
    STATISTICS = auto()
    STORED_OUTPUTS = auto()
    THRESHOLD = auto()
    VARIABILITY = auto()


@dataclass(frozen=True)
class Item:
    number: str
    topic: str
    evidence: Evidence | None = None  # None where only the authors can answer


@dataclass(frozen=True)
class Guideline:
    name: str
    doi: str
    parts: Mapping[str, Sequence[Item]]  # by the part of a paper

    @property
    def items(self) -> list[Item]:
        return [item for items in self.parts.values() for item in items]


CLAIM = Guideline(
    "CLAIM 2024",
    "10.1148/ryai.240300",
    {
        "Title, abstract and introduction": [
            Item("1", "A title or abstract that names the kind of AI"),
            Item("2", "The abstract"),
            Item("3", "The background, and the intended clinical role"),
            Item("4", "The aims and hypotheses"),
        ],
        "Methods": [
            Item("5", "Whether the study was prospective or retrospective"),
            Item("6", "What kind of goal the study had"),
            Item("7", "Where the data came from"),
            Item("8", "Who and what was eligible"),
            Item("9", "How the data were preprocessed"),
            Item("10", "How any subsets of the data were chosen"),
            Item("11", "How identifying information was removed"),
            Item("12", "What was done about missing data", Evidence.MISSING_DATA),
            Item("13", "How the images were acquired"),
            Item("14", "How the reference standard was defined"),
            Item("15", "Why that reference standard was chosen"),
            Item("16", "Who made the annotations"),
            Item("17", "How the test set was annotated"),
            Item("18", "How far annotators agreed with each other and with themselves", Evidence.ANNOTATORS),
            Item("19", "How the data were divided into sets", Evidence.PARTITIONS),
            Item("20", "The level at which the sets are separate", Evidence.DISJOINT),
            Item("21", "The planned size of the test set"),
            Item("22", "The structure of the model"),
            Item("23", "The software and its versions", Evidence.SOFTWARE),
            Item("24", "The starting values of the model's parameters"),
            Item("25", "How the model was trained"),
            Item("26", "How the final model was chosen"),
            Item("27", "How any ensemble was formed"),
            Item("28", "The measures of performance", Evidence.METRICS),
            Item("29", "How uncertainty and significance were assessed", Evidence.STATISTICS),
            Item("30", "Analyses of robustness or sensitivity", Evidence.ROBUSTNESS),
            Item("31", "How the model's outputs were explained", Evidence.EXPLANATIONS),
            Item("32", "Internal testing", Evidence.INTERNAL),
            Item("33", "External testing, or the reason for having none", Evidence.EXTERNAL),
            Item("34", "Registration as a clinical trial"),
        ],
        "Results": [
            Item("35", "How many patients or examinations were included and excluded", Evidence.FLOW),
            Item("36", "Who is in each set", Evidence.CHARACTERISTICS),
            Item("37", "Performance, with its statistical uncertainty", Evidence.PERFORMANCE),
            Item("38", "Diagnostic performance and its precision", Evidence.DIAGNOSTIC_ACCURACY),
            Item("39", "An analysis of the errors", Evidence.ERRORS),
        ],
        "Discussion and other information": [
            Item("40", "The limitations"),
            Item("41", "What the results mean for practice"),
            Item("42", "Where the protocol or further technical details are"),
            Item("43", "Access to the software, the model and the data"),
            Item("44", "The funding, and the part that funders played"),
        ],
    },
)

TRIPOD_AI = Guideline(
    "TRIPOD+AI",
    "10.1136/bmj-2023-078378",
    {
        "Title, abstract and introduction": [
            Item("1", "A title with the kind of study, the population and the outcome"),
            Item("2", "The abstract, which has a checklist of its own"),
            Item("3a", "The clinical context, and why the model is needed"),
            Item("3b", "The intended patients, purpose and users"),
            Item("3c", "Known inequalities in health between groups"),
            Item("4", "The aims"),
        ],
        "Methods": [
            Item("5a", "Where the data came from, and how representative they are"),
            Item("5b", "When the data were collected", Evidence.DATES),
            Item("6a", "The setting and the centres", Evidence.SITES),
            Item("6b", "Who was eligible"),
            Item("6c", "Any treatments, and how they were dealt with"),
            Item("7", "Preprocessing and checks of quality"),
            Item("8a", "How and when the outcome was determined"),
            Item("8b", "Who assessed the outcome"),
            Item("8c", "Blinding of those who assessed the outcome"),
            Item("9a", "How the predictors were chosen (development only)"),
            Item("9b", "How and when the predictors were measured"),
            Item("9c", "Who assessed the predictors"),
            Item("10", "Why the sample is large enough"),
            Item("11", "What was done about missing data", Evidence.MISSING_DATA),
            Item("12a", "How the data were divided and used (development only)", Evidence.PARTITIONS),
            Item("12b", "How the predictors were transformed (development only)"),
            Item("12c", "How the model was built, tuned and validated internally (development only)"),
            Item("12d", "How differences between centres or other clusters were analysed", Evidence.VARIABILITY),
            Item("12e", "The measures and plots of performance, and why they were chosen", Evidence.METRICS),
            Item("12f", "Any recalibration or other updating of the model (evaluation only)"),
            Item("12g", "How the predictions were produced (evaluation only)"),
            Item("13", "What was done about class imbalance"),
            Item("14", "How fairness was addressed", Evidence.FAIRNESS),
            Item("15", "The model's output, and how thresholds were set (development only)", Evidence.THRESHOLD),
            Item("16", "How the evaluation data differ from the development data", Evidence.COHORT_DIFFERENCES),
            Item("17", "Ethical approval and consent"),
        ],
        "Open science and involvement": [
            Item("18a", "The funding, and the part that funders played"),
            Item("18b", "Competing interests"),
            Item("18c", "Where the protocol is"),
            Item("18d", "Registration of the study"),
            Item("18e", "Access to the data"),
            Item("18f", "Access to the code of the analysis"),
            Item("19", "How patients and the public were involved"),
        ],
        "Results": [
            Item("20a", "The flow of participants", Evidence.FLOW),
            Item("20b", "Who the participants were", Evidence.CHARACTERISTICS),
            Item("20c", "Evaluation data beside development data (evaluation only)", Evidence.COHORT_DIFFERENCES),
            Item("21", "The numbers of participants and events in each analysis", Evidence.PARTITIONS),
            Item("22", "The model in a form that others can use (development only)"),
            Item("23a", "Performance with intervals, in key subgroups too", Evidence.PERFORMANCE_WITH_SUBGROUPS),
            Item("23b", "How performance differed between centres or other clusters", Evidence.VARIABILITY),
            Item("24", "The results of any updating (evaluation only)"),
        ],
        "Discussion": [
            Item("25", "The interpretation, including fairness"),
            Item("26", "The limitations"),
            Item("27a", "What to do about poor or absent inputs in use (development only)"),
            Item("27b", "What users must do, and the expertise that they need (development only)"),
            Item("27c", "The research that should follow"),
        ],
    },
)

STARD_AI = Guideline(
    "STARD-AI",
    "10.1038/s41591-025-03953-8",
    {
        "Title, abstract and introduction": [
            Item("1", "A title or abstract that names a study of the diagnostic accuracy of AI, with a measure"),
            Item("2", "The abstract"),
            Item("3", "The background, the intended use and the place in the workflow"),
            Item("4", "The aims and hypotheses"),
        ],
        "Methods": [
            Item("5", "Whether the study was prospective or retrospective"),
            Item("6", "Ethical approval"),
            Item("7", "Which participants and which data were eligible"),
            Item("8", "How possible participants were found"),
            Item("9", "The setting, the place and the dates", Evidence.DATES),
            Item("10", "Whether the series was consecutive, random or a convenience sample"),
            Item("11", "Where the data came from, and why they were collected"),
            Item("12", "Who annotated the data, and how"),
            Item("13", "The devices that captured the data, and the software behind the index test"),
            Item("14", "How the data were acquired and preprocessed"),
            Item("15a", "The index test, so that others can repeat it"),
            Item("15b", "How the index test was developed, with the size of each set", Evidence.PARTITIONS),
            Item("15c", "The thresholds of the index test, and whether they were set in advance", Evidence.THRESHOLD),
            Item("15d", "The intended users and their expertise"),
            Item("16a", "The reference standard, so that others can repeat it"),
            Item("16b", "Why that reference standard was chosen"),
            Item("16c", "The thresholds of the reference standard, and whether they were set in advance"),
            Item("17a", "What those who ran or read the index test knew"),
            Item("17b", "What those who assessed the reference standard knew"),
            Item("18", "How accuracy was estimated and compared", Evidence.STATISTICS),
            Item("19", "What was done about indeterminate results"),
            Item("20", "What was done about missing results", Evidence.MISSING_DATA),
            Item("21", "Analyses of how accuracy varies, and whether they were planned", Evidence.VARIABILITY),
            Item("22", "The planned size of the sample"),
            Item("23", "Analyses of errors, bias and fairness", Evidence.FAIRNESS),
        ],
        "Results": [
            Item("24", "A diagram of the flow of participants", Evidence.FLOW),
            Item("25", "Who and what is in each set", Evidence.CHARACTERISTICS),
            Item("26a", "How severe the disease was in those who had it"),
            Item("26b", "The other diagnoses of those who did not have it"),
            Item("27", "The time, and any treatment, between the index test and the reference standard"),
            Item("28", "Whether the data resemble the intended population"),
            Item("29", "How any external data differ from the other sets", Evidence.COHORT_DIFFERENCES),
            Item("30", "The results of the index test against those of the reference standard", Evidence.CROSS_TABLE),
            Item("31", "Accuracy and its precision", Evidence.DIAGNOSTIC_ACCURACY),
            Item("32", "Any harm from either test"),
        ],
        "Discussion and other information": [
            Item("33", "The limitations"),
            Item("34", "What the results mean for practice"),
            Item("35", "Ethics and fairness in the use of the index test"),
            Item("36", "Registration of the study"),
            Item("37", "Where the protocol is"),
            Item("38", "The funding, and the part that funders played"),
            Item("39", "Commercial interests"),
            Item("40a", "Access to the data and the code"),
            Item("40b", "Whether the outputs are kept and can be audited", Evidence.STORED_OUTPUTS),
        ],
    },
)

"""The Methods of a time-to-event assessment, and the sentences that the report's captions share with them."""

from collections.abc import Mapping, Sequence

from medassay.phrases import count, sentences, series
from medassay.report.parts import NEW_PARAGRAPH, Methods
from medassay.report.results import ModelResults, Results
from medassay.report.verdict import joined
from medassay.stats.labels import split_name
from medassay.tasks.survival.horizons import rounded_duration
from medassay.tasks.survival.options import SurvivalOptions

_HARRELL = (
    "Discrimination over all follow-up was measured by Harrell's C (Harrell et al. 1982). A pair was comparable if "
    "its shorter time ended in an event, or if its times were equal and only one ended in an event, which then "
    "counted as the earlier. A pair was concordant if the earlier event had the higher score, and tied scores counted "
    "half."
)
_AT_A_HORIZON = (
    "An event at the horizon itself counted as an event by the horizon. The probability G of remaining uncensored "
    "was estimated by the Kaplan-Meier method (Kaplan and Meier 1958), with events placed before censorings at tied "
    "times. It was estimated within each evaluated set or subgroup, and anew in each bootstrap resample.",
    "Harrell's C at a horizon used the pairs whose earlier event occurred by the horizon, and Uno's C (Uno et al. "
    "2011) weighted those pairs by the inverse square of G just before that event.",
    "The cumulative/dynamic AUROC (Uno et al. 2007) compared those who had the event by the horizon, weighted by the "
    "inverse of G just before their event, with those who were followed beyond it.",
)
_CALIBRATION = (
    "The Brier score (Graf et al. 1999) was the mean squared difference between the predicted risk and the status at "
    "the horizon. Events by the horizon were weighted as for the AUROC, those followed beyond it by the inverse of G "
    "at the horizon, and those censored by then by 0. The scaled Brier score was 1 minus its ratio to the Brier score "
    "of predicting the observed risk for everybody.",
    "Calibration was assessed as described by McLernon et al. 2023. The O/E ratio was the observed risk by the "
    "horizon (1 minus the Kaplan-Meier estimate) divided by the mean predicted risk.",
    "The calibration slope was the coefficient of log(-log(1 - risk)) in a Cox model, with follow-up censored at the "
    "horizon and Efron's method for ties. For this fit, risks were clipped to lie at least 1e-10 from 0 and 1.",
    "Calibration curves compared the observed with the mean predicted risk in groups of nearly equal size, cut at "
    "quantiles of the predicted risk. There was one group for every 30 patients with the event by the horizon, with "
    "at least 3 and at most 10, or fewer where predicted risks were tied.",
)
_LIMITS = (
    "Censoring was assumed to be independent of the event and of the score. Competing risks were not modelled: if "
    "another event can prevent this one and was recorded as censoring, the observed risks are overstated."
)


def gives_risks(model: ModelResults) -> bool:
    return model.model.scores == "probability"


def names(models: Sequence[str]) -> str:
    return joined(list(models), most=10)


def statements(results: Results) -> Mapping[Methods, Sequence[str]]:
    options = SurvivalOptions.of(results.settings)
    on_labels = [f"The outcome was the time to {options.outcome}." if options.outcome else ""]
    on_labels += [follow_up(results, split) for split in results.splits]

    on_metrics = [_combining_cases(results, options), *_what_the_scores_are(results, options), _HARRELL]
    if options.horizons:
        horizons = series([horizon.words for horizon in options.horizons])
        on_metrics += [NEW_PARAGRAPH, f"Further metrics were calculated at {horizons}.", *_AT_A_HORIZON]
    if any(map(gives_risks, results.measured)):
        on_metrics += [NEW_PARAGRAPH, *_CALIBRATION]
    on_metrics += [
        NEW_PARAGRAPH,
        "Kaplan-Meier curves were drawn by risk group; no outcome was used to form the groups.",
    ]
    on_metrics += [cut_points(results, model, split) for split in results.splits for model in results.measured]
    on_metrics += ["A score at a cut point was placed in the higher group.", _LIMITS]
    return {Methods.LABELS: on_labels, Methods.METRICS: on_metrics}


def follow_up(results: Results, split: str) -> str:
    """Describes the follow-up of the cases that have a prediction, for the model that has the most."""
    facts = max((model.figures[split]["follow_up"] for model in results.measured), key=lambda own: own["n_units"])
    units = SurvivalOptions.of(results.settings).units or ""

    def in_words(time: float) -> str:
        return rounded_duration(time, units).removeprefix("time ")

    length = f"The longest follow-up was {in_words(facts['longest'])}."
    if facts["median"] is not None:
        length = (
            f"The median follow-up was {in_words(facts['median'])} by the reverse Kaplan-Meier method, and the longest "
            f"was {in_words(facts['longest'])}."
        )
    return sentences(
        f"In the {split_name(split)}, the event was observed in {facts['n_events']:,} of "
        f"{count(facts['n_units'], results.unit)}.",
        length,
    )


def cut_points(results: Results, model: ModelResults, split: str) -> str:
    """Says where a model's risk groups were cut, and where those cut points came from."""
    curves = model.figures[split]["kaplan_meier"]
    if not curves["cut_points"]:
        return f"All scores of {model.name} were equal, so it has a single group."
    source = "as stated in the configuration"
    if curves["quantiles_of"]:
        source = f"the quantiles of its scores in the {split_name(curves['quantiles_of'])}"
    return f"The groups of {model.name} were cut at {series([f'{cut:.4g}' for cut in curves['cut_points']])}, {source}."


def _combining_cases(results: Results, options: SurvivalOptions) -> str:
    if results.unit != "patient":
        return ""
    return f"A patient's score was the {'highest' if options.aggregate == 'max' else 'mean'} of those of their cases."


def _what_the_scores_are(results: Results, options: SurvivalOptions) -> list[str]:
    text = []
    if with_risks := [model.name for model in results.measured if gives_risks(model)]:
        text.append(f"The outputs of {names(with_risks)} were taken as the risk of the event by the horizon.")
        if len(options.horizons) > 1:
            text.append(
                "Each horizon had its own predicted risk, and that of the longest served as the score for all "
                "follow-up and for the risk groups."
            )
    if only_rank := [model.name for model in results.measured if not gives_risks(model)]:
        text.append(f"The outputs of {names(only_rank)} were only ranked, with a higher score for an earlier event.")
    return text

"""The metrics of time to event. `formulas.py` computes them. All but Harrell's C exist only at a horizon."""

from medassay.stats.metric import Metric

C_INDEX = Metric(
    name="c_index",
    label="Harrell's C",
    description="How often the model gives the higher risk to the one of two patients who has the event first, where "
    "0.5 is chance and 1 is perfect. Only pairs whose order was observed count, so it depends on the length of "
    "follow-up. `c_index` uses all follow-up, and `c_index@5` only the events by the horizon 5.",
    better="higher",
    lowest=0,
    highest=1,
    min_patients=20,
    citation="Harrell et al. 1982",
    rests_on="positives",
    failure_value=0.5,  # chance
)
UNO_C = Metric(
    name="uno_c",
    label="Uno's C",
    description="How often the model gives the higher risk to the one of two patients who has the event first, for "
    "events by the horizon and corrected for censoring. 0.5 is chance and 1 is perfect.",
    better="higher",
    lowest=0,
    highest=1,
    min_patients=20,
    citation="Uno et al. 2011",
    rests_on="positives",
    failure_value=0.5,  # chance
)
AUROC = Metric(
    name="auroc",
    label="AUROC",
    description="How often a patient who has the event by the horizon gets a higher risk than one who does not, "
    "corrected for censoring. This is the cumulative/dynamic area under the ROC curve.",
    better="higher",
    lowest=0,
    highest=1,
    min_patients=20,
    citation="Uno et al. 2007",
    failure_value=0.5,  # chance
)
BRIER = Metric(
    name="brier",
    label="Brier score",
    description="The mean squared difference between the predicted risk and whether the event happened by the "
    "horizon, corrected for censoring. 0 is perfect.",
    better="lower",
    lowest=0,
    highest=1,
    min_patients=20,
    citation="Graf et al. 1999",
    rests_on="everyone",
)
SCALED_BRIER = Metric(
    name="scaled_brier",
    label="Scaled Brier score",
    description="How much lower the Brier score is than that of giving everybody the observed risk, as a share of the "
    "latter. 1 is perfect, and a model at or below 0 is of no use. It is also called the index of prediction accuracy.",
    better="higher",
    highest=1,
    min_patients=20,
    citation="McLernon et al. 2023",
)
OE_RATIO = Metric(
    name="oe_ratio",
    label="O/E ratio",
    description="The observed risk by the horizon, divided by the mean predicted risk. 1 is ideal; above 1 the "
    "predicted risks are too low, and below 1 they are too high.",
    better=None,
    ideal=1,
    is_ratio=True,
    lowest=0,
    min_patients=20,
    citation="McLernon et al. 2023",
)
CALIBRATION_SLOPE = Metric(
    name="calibration_slope",
    label="Calibration slope",
    description="Whether the predicted risks are spread correctly: 1 is ideal, below 1 they are too extreme, and "
    "above 1 they are too cautious. It is the coefficient of log(-log(1 - risk)) in a Cox model of the follow-up to "
    "the horizon.",
    better=None,
    ideal=1,
    min_patients=20,
    citation="McLernon et al. 2023",
)
OBSERVED_RISK = Metric(
    name="observed_risk",
    label="Observed risk",
    description="The share of patients who have the event by the horizon, as 1 minus the Kaplan-Meier estimate.",
    better=None,
    lowest=0,
    highest=1,
    min_patients=20,
    citation="Kaplan and Meier 1958",
    is_compared=False,
)
PREDICTED_RISK = Metric(
    name="predicted_risk",
    label="Predicted risk",
    description="The mean of the predicted risks by the horizon.",
    better=None,
    lowest=0,
    highest=1,
    is_compared=False,
)

DISCRIMINATION = (C_INDEX, UNO_C, AUROC)
CALIBRATION = (PREDICTED_RISK, OE_RATIO, CALIBRATION_SLOPE, BRIER, SCALED_BRIER)  # these need probabilities
AT_A_HORIZON = (*DISCRIMINATION, OBSERVED_RISK, *CALIBRATION)

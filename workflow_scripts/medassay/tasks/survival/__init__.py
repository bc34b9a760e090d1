"""Time to event: models that predict how soon a patient dies, relapses or progresses."""

from medassay.demo import DemoPart

DEMO = DemoPart("survival", ("cases.csv", "stage.csv", "v1.csv", "v2.csv"))

"""A number for each case, such as a bone age or an ejection fraction, against its reference value."""

from medassay.demo import DemoPart

DEMO = DemoPart("echocardiograms", ("cases.csv", "v1.csv", "v2.csv"))

"""Rule `generate_demo`."""

from medassay.demo import generate
from medassay.io.write import read_json, write_json, write_text
from medassay.settings import Demo
from medassay.workflow import layout
from medassay.workflow.layout import Place


def run(place: Place) -> None:
    settings = read_json(place(layout.DEMO_TICKET))["demo"]
    notice = "Synthetic data that medassay generated for its demo. No real patient, image or model is behind it.\n"
    write_text(place(layout.DEMO_NOTICE), notice)
    generate(place(layout.DEMO_NOTICE).parent, Demo(**settings))
    write_json(place(layout.DEMO_DONE), settings)

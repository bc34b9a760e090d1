"""One list holds every work that the product and its manual cite."""

import re

from medassay.bibliography import all_references, cited_in
from studies import CHECKOUT

NAME = r"(?:Van )?[A-Z][a-z][A-Za-z-]+"
CITATION = re.compile(rf"{NAME}(?: and {NAME}| et al\.)? \(?(?:19[2-9]|20[0-2])\d\b")
NOT_CITATIONS = {"Aera 2020", "BraTS 2023"}  # a scanner's name in an example, and a challenge


def all_text():
    """The source and the manual, with a string that is wrapped over lines joined up again."""
    files = [*(CHECKOUT / "workflow_scripts").rglob("*.py"), *(CHECKOUT / "docs").glob("*.md"), CHECKOUT / "README.md"]
    text = " ".join(file.read_text() for file in files if file.stem != "bibliography")
    return " ".join(re.sub(r'"\n\s*f?"', "", text).split())


def test_every_citation_is_listed_and_every_listed_work_is_cited():
    text = all_text()
    citations = {citation.replace("(", "") for citation in CITATION.findall(text)} - NOT_CITATIONS
    labels = {reference.label for reference in all_references()}
    assert len(citations) > 20
    assert sorted(citations - labels) == []
    assert sorted(label for label in labels - citations if label not in text) == []


def test_a_reference_in_words_and_for_bibtex():
    (reference,) = cited_in("The ROC area (Hanley and McNeil 1982) of models a and b.")
    assert reference.in_words().startswith("Hanley JA, McNeil BJ. The meaning and use of the area under")
    assert "Radiology. 1982;143:29-36." in reference.in_words()
    assert reference.bibtex().startswith("@article{HanleyMcNeil1982,\n  author = {Hanley, J. A. and McNeil, B. J.},")
    keys = [reference.bibtex().partition(",")[0] for reference in all_references()]
    assert len(set(keys)) == len(keys)

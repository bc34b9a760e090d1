"""The files of `paper/`, which a submission to a journal needs."""

from medassay.bibliography import Reference, cited_in
from medassay.errors import Exit
from medassay.report.blocks import Page, Text
from medassay.report.paper import markdown
from medassay.report.paper.checklist import checklist_text
from medassay.report.paper.declared import DeclaredStudy
from medassay.report.paper.figures import paper_figures
from medassay.report.paper.latex import latex_document
from medassay.report.paper.model_card import model_card
from medassay.report.paper.tables import numbered_tables
from medassay.report.paper.word import word_document
from medassay.report.privacy import without_identifiers
from medassay.report.results import Results


def paper_files(page: Page, results: Results, study: DeclaredStudy) -> dict[str, bytes]:
    """Returns each file's content by its path within `paper/`. Where nothing was measured, there are none.

    No file holds the time, so the same results give the same bytes.
    """
    if not results.cohort or not results.has_results:
        return {}
    results = without_identifiers(results)
    name, warnings, tables = results.settings.name, _warnings(page), numbered_tables(results)
    paragraphs = _methods_paragraphs(page)
    references = cited_in(" ".join(paragraphs))
    texts = {
        "tables.tex": latex_document(f"Tables: {name}", warnings, tables),
        "methods.md": _methods(name, warnings, paragraphs, references),
        "references.bib": _bibliography(warnings, references),
    }
    if results.measured:  # these two are about a model
        texts["checklist.md"] = checklist_text(page, results, study, warnings, tables)
        texts["model_card.md"] = model_card(page, results, study, warnings)
    files = {file: text.encode(errors="backslashreplace") for file, text in texts.items()}
    files["tables.docx"] = word_document(f"Tables: {name}", warnings, tables)
    for file, content in paper_figures(page, results):
        has_warnings = warnings and file.endswith(".md")
        top = markdown.joined(markdown.warnings(warnings)) + "\n" if has_warnings else ""
        files[f"figures/{file}"] = top.encode() + content
    return files


def _warnings(page: Page) -> list[str]:
    """Returns what every document says at its top. It holds no text of the user's, so it is safe in any format."""
    warnings = []
    if page.outcome.exit_code == Exit.BLOCKED:
        warnings.append(
            "BLOCKED. This assessment did not pass. Do not submit or rely on these results until you have read the "
            "reasons in report.html."
        )
    elif page.outcome.exit_code != Exit.PASSED:
        warnings.append(
            "INCOMPLETE. This assessment ended with an error, so results may be missing. Do not submit or rely on "
            "these results until the error in report.html has been fixed."
        )
    if page.synthetic:
        warnings.append("SYNTHETIC DATA. These results come from generated data, and describe no real patients.")
    return warnings


def _methods_paragraphs(page: Page) -> list[str]:
    blocks = [block for section in page.sections if section.topic == "methods" for block in section.blocks]
    return [block.text for block in blocks if isinstance(block, Text)]


def _methods(name: str, warnings: list[str], paragraphs: list[str], references: list[Reference]) -> str:
    parts = [markdown.heading(1, f"Methods: {name}"), *markdown.warnings(warnings), *map(markdown.text, paragraphs)]
    if references:
        parts += [markdown.heading(2, "References"), markdown.bullets(work.in_words() for work in references)]
    return markdown.joined(parts)


def _bibliography(warnings: list[str], references: list[Reference]) -> str:
    about = "The works that methods.md cites." if references else "methods.md cites no work."
    comments = "\n".join(f"% {line}" for line in (*warnings, about))
    return "\n\n".join([comments, *(work.bibtex().strip() for work in references)]) + "\n"

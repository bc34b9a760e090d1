"""The report on a MedMNIST data set: that of classification, with the benchmark's own two figures."""

from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar

from medassay.medmnist.registry import INFO
from medassay.report.blocks import Block
from medassay.report.parts import Methods
from medassay.report.results import Results
from medassay.report.tables import model_table
from medassay.stats.labels import split_name
from medassay.tasks.classification.report import ClassificationReport

_METRICS = ("medmnist_auc", "medmnist_acc")
_METHOD = (
    "The two metrics of the MedMNIST benchmark (Yang et al. 2023) were also computed by its own rules, per image and "
    "on the model outputs as they were saved."
)


class MedmnistReport(ClassificationReport):
    benchmark_metrics: ClassVar[Sequence[tuple[str, str]]] = [("all", metric) for metric in _METRICS]
    has_public_file_names: ClassVar[bool] = True

    def placed_metrics(self, results: Results) -> Collection[str]:
        return (*super().placed_metrics(results), *_METRICS)

    def headline_table(self, results: Results) -> list[Block]:
        caption = (
            f"The two metrics of the MedMNIST benchmark in the {split_name(results.first_split)}, for comparison with "
            f"published results, with {results.intervals} in brackets. AUC is the area under the ROC curve and ACC is "
            "the accuracy. Both follow the rules of MedMNIST, so they can differ from the values above: they are "
            "computed per image on the outputs as saved, and ACC uses a threshold of 0.5 or the highest-scoring "
            "class."
        )
        return [*super().headline_table(results), model_table(results, caption, results.first_split, "all", _METRICS)]

    def methods(self, results: Results) -> Mapping[Methods, Sequence[str]]:
        statements = super().methods(results)
        return {**statements, Methods.AVERAGES: [*statements[Methods.AVERAGES], _METHOD, _definitions(results)]}


def _definitions(results: Results) -> str:
    assert results.settings.medmnist
    if results.settings.task == "binary":
        name = INFO[results.settings.medmnist["flag"]]["label"]["1"]
        return (
            f"Both used the model's output for “{name}”, because the benchmark labels that class as 1; the choice of "
            "the positive class in the rest of this report does not apply to them. MedMNIST AUC was the AUROC of that "
            "output. For MedMNIST ACC, the accuracy, an image was assigned to that class if the output exceeded 0.5."
        )
    if results.settings.task == "multilabel":
        return (
            "MedMNIST AUC was the mean AUROC over the findings. MedMNIST ACC was the mean accuracy over the findings, "
            "with an output above 0.5 read as positive."
        )
    return (
        "MedMNIST AUC was the mean one-vs-rest AUROC over all classes. MedMNIST ACC was the proportion of images whose "
        "highest output was that of the correct class."
    )


REPORT = MedmnistReport()

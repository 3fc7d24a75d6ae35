"""Tables specific to classification."""

import numpy as np
import pandas as pd

from ..common.text_formatting import format_row_count
from ..results import StudyResults
from .display_table import DisplayTable, build_table


def build_class_table(results: StudyResults) -> DisplayTable | None:
    data, headline = results.data, results.headline
    columns = {"class": data.classes, "rows": data.class_counts}
    proportions = {"precision": headline.precision, "recall": headline.recall, "f1": headline.f1}
    proportions |= {"assumed_share": results.class_shares} if results.class_shares else {}
    rows = [
        [name, f"{count:,}", *(f"{values[index]:.1%}" for values in proportions.values())]
        for index, (name, count) in enumerate(zip(data.classes, data.class_counts, strict=True))
    ]
    over_repeats = ", as a mean over repeats" if results.design.repeats > 1 else ""
    headers = ["Class", "Rows", "Precision", "Recall", "F1", "Assumed prevalence"][: 2 + len(proportions)]
    frame = pd.DataFrame({**columns, **proportions})
    return build_table("Errors by class, counting rows" + over_repeats, headers, rows, frame)


def build_confusion_table(results: StudyResults) -> DisplayTable | None:
    classes, repeat_count = results.data.classes, results.design.repeats
    counts = np.reshape(results.headline.confusion, (len(classes), len(classes))) / repeat_count
    rows = [[name, *map(format_row_count, row)] for name, row in zip(classes, counts.tolist(), strict=True)]
    frame = pd.DataFrame(counts, columns=[f"predicted_{name}" for name in classes])
    frame.insert(0, "true_class", classes)
    note = "Columns are the predicted classes." + f" Counts are means over {repeat_count} repeats." * (repeat_count > 1)
    headers = ["True class", *classes]
    return build_table("Confusion matrix, counting rows", headers, rows, frame, max_rows=len(rows), note=note)

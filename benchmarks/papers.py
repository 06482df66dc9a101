"""Both papers' tables, redone with 15 training images a class, and whether their claims hold.

python benchmarks/papers.py DATA     # a folder of sets, each with images/ and labels.csv
"""

from __future__ import annotations

from pathlib import Path

from commands import command, labels_from, print_table, run_parts, write_job
from quality import PAPERS_SETS

from texture_core.features import COMPARED, RECIPES
from texture_core.reports.job_lines import feature_lines

PAPERS_CLASSIFIERS = ("svm", "pnn", "nearest-mean")
PAPERS_FAMILIES = [name for name in COMPARED if name != "gcm"]
GLCM_1982, GCM_1982 = RECIPES["glcm-gcm"].features
SYSTEMS_1982 = {"GLCM": [GLCM_1982], "GCM": [GCM_1982], "GLCM + GCM": [GLCM_1982, GCM_1982]}
XRAY_SYSTEMS = (["nstf"], ["nstf", "glcm"], ["nstf", "glcm", "lbp"])


class Experiments:
    """One store a set, so that each family is extracted once."""

    def __init__(self, data: Path, scratch: Path) -> None:
        self.data, self.job = data, scratch / f"{data.name}.toml"

    def write(self, features, classifier: str, protocol: str = "per-class") -> Path:
        return write_job(
            self.job,
            self.data / "images",
            labels_from(self.data / "labels.csv"),
            f'[model]\nclassifier = "{classifier}"\n[evaluation]\nprotocol = "{protocol}"',
            feature_lines(features),
        )

    def accuracy(self, *settings) -> float:
        summary = command("run", self.write(*settings), "--until", "train", "--json").json
        return summary["evaluation"]["balanced_accuracy"]

    def comparison(self) -> dict:
        chosen = [part for name in PAPERS_FAMILIES for part in ("--family", name)]
        return command("compare", self.write([GCM_1982], "svm"), *chosen, "--json").json


def percent(rate: float) -> str:
    return f"{100 * rate:.1f}"


def three(accuracies: dict[str, float]) -> str:
    return " / ".join(percent(accuracies[name]) for name in PAPERS_CLASSIFIERS)


def main(data: Path, folder: Path) -> None:
    names = [f"`{name}`" for name in PAPERS_SETS]
    sets = [Experiments(data / name, folder) for name in PAPERS_SETS]
    old = {
        (system, protocol): [s.accuracy(features, "mahalanobis", protocol) for s in sets]
        for protocol in ("resubstitution", "per-class")
        for system, features in SYSTEMS_1982.items()
    }
    comparisons = [s.comparison() for s in sets]
    xray = {
        " + ".join(system): [
            {c: s.accuracy([COMPARED[name] for name in system], c) for c in PAPERS_CLASSIFIERS}
            for s in sets
        ]
        for system in XRAY_SYSTEMS[1:]
    }

    rows = (
        [f"{system}, {protocol}", *map(percent, rates)] for (system, protocol), rates in old.items()
    )
    print_table(["1982 paper, Figures 6 and 7", *names], rows)

    singles = {
        family: [c["tables"][0][k]["balanced_accuracy"] for c in comparisons]
        for k, family in enumerate(PAPERS_FAMILIES)
    }
    rows = ([system, *map(three, rates)] for system, rates in (singles | xray).items())
    print_table(["Table 3 and the paper's combinations: SVM / PNN / nearest mean", *names], rows)

    def best(table: list[dict]) -> str:
        trial = max(table, key=lambda trial: max(trial["balanced_accuracy"].values()))
        classifier, rate = max(trial["balanced_accuracy"].items(), key=lambda item: item[1])
        return f"{' + '.join(trial['features'])}, {classifier}: {percent(rate)}"

    steps = ("Best single", "Best pair", "Best triple", "Best quadruple")
    rows = [[step, *(best(c["tables"][k]) for c in comparisons)] for k, step in enumerate(steps)]
    rows.append(
        ["Nested estimate", *(percent(c["nested"]["balanced_accuracy"]) for c in comparisons)]
    )
    print_table(["Tables 4 to 6: forward selection", *names], rows)

    full, held_out = xray["nstf + glcm + lbp"], {s: old[s, "per-class"] for s in SYSTEMS_1982}
    claims = {
        "GLCM + GCM beats either alone": lambda k: (
            held_out["GLCM + GCM"][k] - max(held_out["GLCM"][k], held_out["GCM"][k])
        ),
        "NSTF is the best single family (SVM)": lambda k: (
            singles["nstf"][k]["svm"]
            - max(rates[k]["svm"] for family, rates in singles.items() if family != "nstf")
        ),
        "Adding GLCM and LBP helps (SVM)": lambda k: full[k]["svm"] - singles["nstf"][k]["svm"],
        "SVM is the best of the paper's classifiers": lambda k: (
            full[k]["svm"] - max(full[k]["pnn"], full[k]["nearest-mean"])
        ),
    }
    rows = (
        [
            claim,
            *(f"{'yes' if lead(k) > 0 else 'no'} ({100 * lead(k):+.1f})" for k in range(len(sets))),
        ]
        for claim, lead in claims.items()
    )
    print_table(["Claim (and its lead in points)", *names], rows)


if __name__ == "__main__":
    run_parts(main)

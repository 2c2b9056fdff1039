"""Which settings mattered in a study."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

_LEVEL, _FEWEST_SPARE_TRIALS, _BEST_SHARE = 0.05, 5, 0.25


def importance(trials: pd.DataFrame, keys: list[str]) -> pd.DataFrame | None:
    """None if there are too few trials. They come the best first.

    The trials' ranks are fitted by a sum of one curve for each setting. A setting's `share` of their variance is what
    the fit loses without it, and it `mattered` if an F test says so, with 5% false alarms over all settings.
    """
    trials = trials[(trials["seeds"] + trials["failed"] > 0) & (trials[keys] != "null").all(axis=1)].dropna(subset=keys)
    terms = {key: _terms(trials[key]) for key in keys if trials[key].nunique() > 1}
    spare = len(trials) - 1 - sum(columns.shape[1] for columns in terms.values())
    if (
        not terms
        or spare < _FEWEST_SPARE_TRIALS
        or not (ranks := trials["rank"].astype(float).rank(na_option="bottom").to_numpy()).std()
    ):
        return None
    rows, unexplained = [], max(_residue(ranks, list(terms.values())), 1e-9)
    best = trials[: max(2, int(_BEST_SHARE * len(trials)))]
    for key, columns in terms.items():
        lost = max(0.0, _residue(ranks, [own for other, own in terms.items() if other != key]) - unexplained)
        chance = fdtrc(columns.shape[1], spare, lost / columns.shape[1] / (unexplained / spare))
        facts = {"share": lost / _residue(ranks, []), "p_value": chance, "mattered": chance < _LEVEL / len(terms)}
        rows.append({"setting": key, **facts, "in_the_best_quarter": _span(best[key])})
    return pd.DataFrame(rows).sort_values("share", ascending=False)


def _numbers(values: pd.Series) -> pd.Series | None:
    numbers = pd.to_numeric(values, errors="coerce")
    return numbers if numbers.notna().all() else None


def _terms(values: pd.Series) -> np.ndarray:
    """A parabola in a number's rank, so that its scale is of no account, or a level for each choice."""
    if (numbers := _numbers(values)) is None or numbers.nunique() <= 3:
        return pd.get_dummies(values if numbers is None else numbers, drop_first=True).to_numpy(float)
    return np.vander(numbers.rank(pct=True).to_numpy() - 0.5, 3)[:, :2]


def _residue(ranks: np.ndarray, terms: list[np.ndarray]) -> float:
    design = np.column_stack([np.ones(len(ranks)), *terms])
    return float(((ranks - design @ np.linalg.lstsq(design, ranks)[0]) ** 2).sum())


def _span(values: pd.Series) -> str:
    if (numbers := _numbers(values)) is None or numbers.nunique() == 1:
        return " or ".join(values.unique())
    return f"{values.iloc[int(numbers.argmin())]} to {values.iloc[int(numbers.argmax())]}"


def what_mattered(table: pd.DataFrame | None) -> str:
    if table is None:
        return "These trials are too few, or too alike, to tell which settings mattered."
    clear = table[table["mattered"]]
    named = [
        f"{row['setting'].removeprefix('algorithm.')} ({row['share']:.0%}; {row['in_the_best_quarter']})"
        for _, row in (clear if len(clear) else table[:1]).iterrows()
    ]
    how = "with its share of the variance in the trials' ranks, and its values in their best quarter"
    if len(clear):
        return f"What mattered, {how}: {', '.join(named)}."
    return f"No setting stands out from chance in these trials. The likeliest, {how}: {named[0]}."

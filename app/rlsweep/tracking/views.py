"""A view of one sweep in MLflow's UI. It is kept in a tag of the experiment, as the UI's own Share button keeps one."""

import json
from collections.abc import Collection, Sequence

from mlflow import MlflowClient

from rlsweep.store.objective import Objective
from rlsweep.store.run import EVAL_RETURN, TRAIN_RETURN, RunRecord
from rlsweep.tracking.keys import key_for

_MOST_COLUMNS, _LOADED_AT_FIRST = 12, 100


def save_view(
    client: MlflowClient,
    experiment: str,
    sweep_id: str,
    records: Collection[RunRecord],
    objective: Objective,
    params: Collection[str],
) -> str:
    """Returns its key. `params` are those that its runs have."""
    score, key = key_for(f"eval/{objective.metric}"), f"sweep-{sweep_id[:12]}"
    swept = dict.fromkeys(name for record in records for name in record.swept)
    shown = [param for name in swept for param in _params_of(name, params)][:_MOST_COLUMNS]
    columns = [f"metrics.`{name}`" for name in dict.fromkeys([score, EVAL_RETURN])]
    columns += ["tags.`environment`", "tags.`algorithm`", *(f"params.`{name}`" for name in [*shown, "seed"])]
    state = {
        "searchFilter": f"tags.sweep_id = '{sweep_id}' and tags.kind = 'job'",
        # The UI averages the runs that it has loaded, which must not be the luckiest.
        "orderByKey": f"metrics.`{score}`" if len(records) <= _LOADED_AT_FIRST else "tags.`configuration`",
        "orderByAsc": objective.sign < 0,
        "selectedColumns": columns,
        "columnWidths": {"attributes.`Run Name`": 360},
        "runsHiddenMode": "SHOW_ALL",
        "groupBy": {"aggregateFunction": "average", "groupByKeys": [{"mode": "tag", "groupByData": "configuration"}]},
        **_charts([TRAIN_RETURN, score]),
    }
    client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{key}", json.dumps(state, separators=(",", ":")))
    return key


def _params_of(swept: str, params: Collection[str]) -> list[str]:
    name = "network.kind" if swept == "network" else key_for(swept)
    return [name] * (name in params)


def _charts(metrics: Sequence[str]) -> dict[str, object]:
    section = {"uuid": "rewards", "name": "Rewards, averaged over seeds", "display": True, "isReordered": True}
    line = {
        "type": "LINE",
        "metricSectionId": "rewards",
        "xAxisKey": "step",
        "scaleType": "linear",
        "lineSmoothness": 0,
    }
    line |= {"runsCountToCompare": 100, "xAxisScaleType": "linear", "selectedXAxisMetricKey": "", "deleted": False}
    return {
        "compareRunSections": [section | {"deleted": False, "isGenerated": False, "columns": 2, "cardHeight": 500}],
        "compareRunCharts": [
            line | {"uuid": name, "metricKey": name, "selectedMetricKeys": [name]} for name in metrics
        ],
        "isAccordionReordered": True,
    }

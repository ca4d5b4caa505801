"""Checks that the functions emitted each metric that the dashboard and the alarms read."""

import json
from collections.abc import Iterable, Iterator

from .settings import LOGS, STACK, HarnessError
from .template import Json, of_type

# A namespace, a metric's name, and its dimensions' names and values in turn.
Series = tuple[str, ...]


def _text(value: Json | str) -> str:
    text = value if isinstance(value, str) else value.get("Fn::Sub", json.dumps(value))
    return str(text).replace("${AWS::StackName}", STACK)


def read(template: Json) -> set[Series]:
    """The series of Consort's own that the template reads."""
    series: set[Series] = set()
    for dashboard in of_type(template, "AWS::CloudWatch::Dashboard").values():
        for widget in json.loads(_text(dashboard["DashboardBody"]))["widgets"]:
            lines = widget["properties"]["metrics"]
            series |= {tuple(part for part in line if isinstance(part, str)) for line in lines}
    for alarm in of_type(template, "AWS::CloudWatch::Alarm").values():
        dimensions = [part for each in alarm.get("Dimensions", []) for part in each.values()]
        series.add(tuple(map(_text, [alarm["Namespace"], alarm["MetricName"], *dimensions])))
    return {each for each in series if not each[0].startswith("AWS/")}


def emitted(lines: Iterable[str]) -> Iterator[Series]:
    """The series that CloudWatch would take from these log lines."""
    for record in (json.loads(line) for line in lines if '"_aws"' in line):
        # CloudWatch drops a record whose time is in seconds.
        if record["_aws"]["Timestamp"] < 10**12:
            continue
        for directive in record["_aws"]["CloudWatchMetrics"]:
            for names in directive["Dimensions"]:
                dimensions = [part for name in names for part in (name, record[name])]
                for metric in directive["Metrics"]:
                    if isinstance(record.get(metric["Name"]), int | float):
                        yield (directive["Namespace"], metric["Name"], *dimensions)


def check(template: Json) -> None:
    lines = (line for log in LOGS.glob("*.log") for line in log.read_text().splitlines())
    if missing := read(template) - set(emitted(lines)):
        raise HarnessError(f"No function emitted these metrics: {sorted(missing)}")

"""The check of the dashboard's and the alarms' metrics sees what it is there for."""

import json

from harness import metrics, template

FAILED_RUNS = ("Consort/consort", "Runs", "Outcome", "failed")


def line(**fields):
    directive = {
        "Namespace": "Consort/consort",
        "Dimensions": [["Outcome"]],
        "Metrics": [{"Name": "Runs"}],
    }
    return json.dumps(
        {"_aws": {"Timestamp": 2 * 10**12, "CloudWatchMetrics": [directive]}} | fields
    )


def test_both_the_dashboard_and_the_alarms_are_read():
    stack = template.resolved()
    stack["Resources"]["DailyCostAlarm"]["Properties"]["MetricName"] = "Invented"
    expected = {FAILED_RUNS, ("Consort/consort", "FirstToken"), ("Consort/consort", "Invented")}
    assert expected < metrics.read(stack)


def test_a_metric_counts_only_with_a_number_for_its_value():
    lines = [line(Outcome="failed", Runs=1), line(Outcome="complete"), "not JSON"]
    assert list(metrics.emitted(lines)) == [FAILED_RUNS]

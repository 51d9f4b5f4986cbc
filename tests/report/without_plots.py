"""Writes a report without its curves, which take most of its time."""

from unittest import mock

from pragcli.report import writing


def report_without_plots(pragcap, *options):
    with mock.patch.multiple(writing, sweep_plots=lambda _: [], training_plots=lambda _: []):
        return pragcap.json("report", *options)

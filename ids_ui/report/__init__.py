"""Render the HTML reports of a study and of an experiment."""

from ids_ui.report.commands import replace_output_argument
from ids_ui.report.experiment import render_experiment_report
from ids_ui.report.reproduction import ReproductionInfo
from ids_ui.report.study import render_report

__all__ = ["ReproductionInfo", "render_experiment_report", "render_report", "replace_output_argument"]

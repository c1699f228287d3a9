"""Define the flows and helper functions that several page tests use."""

from ids_core import api
from ids_ui.widgets import format_download_stem
from tests.helpers.app import TINY_SETTINGS
from tests.helpers.flows import make_upload
from tests.ui.table_editing import FRAME

ALL_FEATURES_SETTINGS = TINY_SETTINGS.but(threshold=None)
SINGLE_TRIAL_SETTINGS = ALL_FEATURES_SETTINGS.but(thresholds=[None], classifiers=["dt"])


def load_flows(frame):
    """Load `frame` as an uploaded CSV file."""
    return api.read_flows([make_upload(frame)])


def load_five_class_flows():
    """Load flows with five classes, a categorical column and an address column."""
    return load_flows(FRAME)


def find_widget(widgets, label):
    """Return the widget with `label`. In a shared app its key is not stable, since resetting a setting changes it."""
    return next(widget for widget in widgets if widget.label == label)


def record_download_stems(monkeypatch):
    """Return a set that collects the file stem of each download that is rendered."""
    stems = set()

    def record_stem(*arguments):
        stems.add(stem := format_download_stem(*arguments))
        return stem

    for module in ("ids_ui.widgets.tables", "ids_ui.widgets.chart", "ids_ui.views.verdicts"):
        monkeypatch.setattr(f"{module}.format_download_stem", record_stem)
    return stems

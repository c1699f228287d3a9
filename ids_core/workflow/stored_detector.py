"""Add the fitted detector to a project before it is saved, and load it for scoring."""

from contextlib import suppress
from dataclasses import replace

from ids_core.exceptions import InputError
from ids_core.io import InputFile
from ids_core.persistence import LoadedDetector, Project, open_project, open_stored_detector
from ids_core.workflow.graph import TaskGraph
from ids_core.workflow.tasks import Executor, LocalExecutor


def attach_detector(project: Project, executor: Executor) -> Project:
    """Return `project` with its fitted detector, which is trained unless the project already stores it."""
    choice, flows = project.detector, project.flows
    if choice.settings.custom_methods or choice.get_stored_detector(flows):
        return project
    with suppress(InputError):  # A detector that cannot be trained must not prevent saving. Scoring reports the error.
        (detector,) = executor([TaskGraph(flows, choice.settings).plan_detector(choice)])
        if detector.is_portable:
            return replace(project, detector=choice.with_detector(detector, flows))
    return project


def load_detector(file: InputFile) -> LoadedDetector:
    """Return the detector of the project `file`. Only if it stores none are its flows read, to train it again."""
    if loaded := open_stored_detector(file):
        return loaded
    project = open_project(file)
    choice = project.detector
    (detector,) = LocalExecutor()([TaskGraph(project.flows, choice.settings).plan_detector(choice)])
    return LoadedDetector(detector, choice.settings, project.flows.is_simulated, tuple(project.notes))

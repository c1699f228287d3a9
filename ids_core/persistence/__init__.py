"""Save and load project files, and export detectors."""

from ids_core.persistence.experiment_directory import OUTPUT_FILE_NAMES, REPORT_FILE_NAME, ExperimentDirectory
from ids_core.persistence.project import (
    PROJECT_PRIVACY_NOTICE,
    LoadedDetector,
    Project,
    ProjectDataset,
    export_detector,
    get_library_versions,
    open_project,
    open_stored_detector,
    save_project,
    write_project,
)
from ids_core.persistence.software_versions import get_software_versions

__all__ = [
    "OUTPUT_FILE_NAMES", "PROJECT_PRIVACY_NOTICE", "REPORT_FILE_NAME", "ExperimentDirectory", "LoadedDetector",
    "Project", "ProjectDataset", "export_detector", "get_library_versions", "get_software_versions", "open_project",
    "open_stored_detector", "save_project", "write_project",
]  # fmt: skip

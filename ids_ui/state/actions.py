"""Apply user actions to scenarios. Those that remove a scenario or replace the settings can be undone."""

from ids_core.exceptions import InputError
from ids_core.experiments import Scenarios, merge_scenarios, validate_scenario_name
from ids_core.settings import Settings
from ids_core.utils import make_unique_name
from ids_ui.state.session import Session
from ids_ui.state.workspace import Workspace


def create_scenario(session: Session, name: str) -> None:
    """Store the current settings as a scenario called `name`."""
    with session.edit_workspace() as workspace:
        name = validate_scenario_name(name, workspace.scenarios)
        workspace.scenarios = merge_scenarios(workspace.scenarios, {name: session.settings})
    session.validation_message = None
    session.notifications = [notification for notification in session.notifications if notification.on_undo]
    session.add_notification(f"Pinned as {name}. You will find it on the Compare page and in the report.")


def add_scenarios(session: Session, scenarios: Scenarios) -> None:
    """Merge `scenarios` into the workspace and deselect any preset, or raise `InputError` if there are too many."""
    with session.edit_workspace() as workspace:
        workspace.scenarios = merge_scenarios(workspace.scenarios, scenarios)
    session.view_state.pop("pin-set", None)


def rename_scenario(session: Session, old_name: str, new_name: str) -> None:
    """Rename a scenario, keeping its order and its selection as the reference."""

    def change_name() -> None:
        with session.edit_workspace() as workspace:
            settings = _get_scenario(workspace, old_name)
            name = validate_scenario_name(new_name, workspace.scenarios.keys() - {old_name})
            _replace_scenario(workspace, old_name, name, {name: settings})
        session.validation_message = None
        if session.view_state.get("reference") == old_name:
            session.view_state["reference"] = name

    if old_name in session.workspace.scenarios:
        change_name()
    else:  # The scenario's text input is gone, so the toolbar shows the error.
        session.apply_change("", change_name)


def remove_scenario(session: Session, name: str) -> None:
    """Remove the scenario called `name`, and offer to restore it at its index, whatever is changed in between."""
    placeholder = object()

    def restore_scenario(settings: Settings) -> None:
        with session.edit_workspace() as workspace:
            unique_name = make_unique_name(name, workspace.scenarios)
            _replace_scenario(workspace, placeholder, unique_name, {unique_name: settings})
        if unique_name != name:
            session.add_notification(f"Another pin is now called {name}, so this one is back as {unique_name}.")

    def remove_entry() -> None:
        with session.edit_workspace() as workspace:
            settings = _get_scenario(workspace, name)
            _replace_scenario(workspace, name, placeholder, {})
        session.add_notification(f"The pin {name} was removed.", lambda: restore_scenario(settings), is_persistent=True)

    session.apply_change("", remove_entry)


def _get_scenario(workspace: Workspace, name: str) -> Settings:
    if name not in workspace.scenarios:
        raise InputError(f"The pin {name} has been removed or renamed in another tab.")
    return workspace.scenarios[name]


def _replace_scenario(workspace: Workspace, old_entry: object, new_entry: object, added: Scenarios) -> None:
    """Put `new_entry` at the index of `old_entry`. Each is a name or a placeholder, and `added` holds a new name."""
    order = dict.fromkeys([*workspace.scenario_order, *workspace.scenarios, old_entry])
    workspace.scenario_order = tuple(new_entry if entry == old_entry else entry for entry in order)
    others = {name: settings for name, settings in workspace.scenarios.items() if name != old_entry}
    scenarios = merge_scenarios(others, added)
    workspace.scenarios = {name: scenarios[name] for name in sorted(scenarios, key=workspace.scenario_order.index)}


def apply_scenario(session: Session, settings: Settings) -> None:
    """Replace the current settings with a scenario's `settings`, and offer to undo the change."""
    on_undo = session.create_undo_callback()
    session.update_settings(**settings.to_dict())
    session.add_notification("The pin's settings took the place of the current ones.", on_undo)

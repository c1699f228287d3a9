"""Apply the user actions that add and remove the rules of the allowlist. Each changes only its own rules."""

from collections.abc import Sequence
from functools import partial

from ids_core.exceptions import InputError
from ids_core.io import Upload
from ids_core.monitoring import Allowlist, AllowlistRule, parse_allowlist, read_allowlist, serialize_allowlist
from ids_core.utils import format_list, pluralize
from ids_ui.state.session import Session


def get_allowlist(session: Session) -> Allowlist:
    """Return the workspace's allowlist."""
    return parse_allowlist(session.workspace.allowlist_file)


def upload_allowlist(session: Session, files: list[Upload]) -> None:
    """Add the rules of `files` to the allowlist. If any file is invalid, raise `InputError` and add none."""
    rules = [rule for file in files for rule in read_allowlist(file).rules]
    file_names = format_list((file.name for file in files), 3)
    if not rules:
        raise InputError(f"There is no rule in {file_names}.")
    added_rules = _insert_rules(session, rules)
    on_undo = partial(_delete_rules, session, added_rules) if added_rules else None
    session.add_notification(f"The allowlist has {pluralize(len(added_rules), 'new rule')} from {file_names}.", on_undo)


def add_allowlist_rule(session: Session, rule: AllowlistRule) -> None:
    """Append `rule` to the allowlist, and offer to undo the change."""
    on_undo = partial(_delete_rules, session, _insert_rules(session, [rule]))
    session.clear_messages()
    session.add_notification(f'The rule "{rule.reason}" was added to the allowlist.', on_undo)


def remove_allowlist_rule(session: Session, rule: AllowlistRule) -> None:
    """Remove `rule` from the allowlist, and offer to restore it at its index."""
    if rule not in (rules := get_allowlist(session).rules):
        raise InputError(f'The rule "{rule.reason}" has already been removed.')

    def restore_rule(index: int) -> None:
        _insert_rules(session, [rule], index)

    _delete_rules(session, [rule])
    session.clear_messages()
    text = f'The rule "{rule.reason}" was removed from the allowlist.'
    session.add_notification(text, partial(restore_rule, rules.index(rule)), is_persistent=True)


def _insert_rules(session: Session, rules: Sequence[AllowlistRule], index: int | None = None) -> list[AllowlistRule]:
    """Insert the `rules` that the allowlist lacks at `index`, or else at the end, and return them."""
    with session.edit_workspace() as workspace:
        current_rules = dict.fromkeys(get_allowlist(session).rules)
        new_rules = [rule for rule in dict.fromkeys(rules) if rule not in current_rules]
        all_rules, index = list(current_rules), len(current_rules) if index is None else index
        all_rules[index:index] = new_rules
        workspace.allowlist_file = serialize_allowlist(Allowlist(tuple(all_rules)))
    return new_rules


def _delete_rules(session: Session, rules: Sequence[AllowlistRule]) -> None:
    deleted_rules = set(rules)
    with session.edit_workspace() as workspace:
        retained_rules = tuple(rule for rule in get_allowlist(session).rules if rule not in deleted_rules)
        workspace.allowlist_file = serialize_allowlist(Allowlist(retained_rules))

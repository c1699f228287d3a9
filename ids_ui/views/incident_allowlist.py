"""Render the Score page's allowlist: the form that allows an incident, the rules, and their upload and download."""

from collections import defaultdict
from datetime import UTC, date, datetime
from functools import partial

import streamlit as st

from ids_core.monitoring import (
    KIND_TITLES,
    AllowlistRule,
    Detection,
    FlowLog,
    Incident,
    format_incident,
    format_rule_values,
    rule_for_incident,
)
from ids_core.utils import pluralize
from ids_core.workflow import Task
from ids_ui.shell import PageContext
from ids_ui.state import Session, add_allowlist_rule, get_allowlist, remove_allowlist_rule, upload_allowlist
from ids_ui.widgets import escape_markdown, render_download_button, render_paginator, render_uploader

_RULES_PER_PAGE, _MAX_SUPPRESSED_LINES = 10, 5
_CONDITION_WORDS = {"source": "from", "destination": "to", "host": "to or from", "port": "on port"}


def _format_conditions(rule: AllowlistRule) -> str:
    values = format_rule_values(rule)
    conditions = [
        f"{word} {values[name].replace(' ', ', ')}" for name, word in _CONDITION_WORDS.items() if values[name]
    ]
    return " ".join([KIND_TITLES[rule.kind] if rule.kind else "Any incident", *conditions])


def render_allow_button(context: PageContext, log_task: Task[FlowLog], incident: Incident, key: str) -> None:
    """Render the popover that shows the narrowest rule for `incident`, and adds it with a reason and an expiry."""
    session, widget_name = context.session, f"allow-{key}"
    popover = st.popover("Allow", key=session.get_widget_key(widget_name), on_change="rerun")
    # The form is always rendered, since the browser positions a popover by the size that it has when it opens.
    with popover, st.container(width=380):
        with st.container(), context.render_section():
            if popover.open:
                conditions = _format_conditions(
                    rule_for_incident(context.require_result(log_task), incident, "preview")
                )
                st.markdown(f"The rule will suppress: **{escape_markdown(conditions)}**")
            else:
                st.space(48)
        with st.form(f"{widget_name}-form", border=False), context.render_section():
            reason = st.text_input("Why is this harmless?", key=f"{widget_name}-reason", max_chars=200)
            expires = st.date_input(
                "Last day on which the rule applies (optional)", None, datetime.now(UTC).date(), date(2999, 12, 31),
                key=f"{widget_name}-expires", format="YYYY-MM-DD",
            )  # fmt: skip
            if st.form_submit_button("Add the rule"):
                add_allowlist_rule(
                    session, rule_for_incident(context.require_result(log_task), incident, reason, expires)
                )
                session.reset_widget(widget_name)  # The popover is then closed if the incident returns.
                st.rerun()


def render_allowlist_controls(session: Session) -> None:
    """Render the allowlist's uploader, and its download if it has any rule."""
    tooltip = "The rules of this CSV file are added to those that you have. Each incident also has an Allow button."
    render_uploader("allowlist", "Allowlist", partial(upload_allowlist, session), tooltip)
    if rule_count := len(get_allowlist(session).rules):
        content, label = session.workspace.allowlist_file, f"Download allowlist ({pluralize(rule_count, 'rule')})"
        render_download_button(label, lambda: content, "allowlist.csv", "text/csv", type="tertiary")


def render_allowlist_rules(session: Session, detection: Detection | None) -> None:
    """Render each rule with a Remove button, and with what it suppresses in `detection`. Those rules come first."""
    if not (rules := get_allowlist(session).rules):
        return
    suppressed: defaultdict[AllowlistRule, list[Incident]] = defaultdict(list)
    for incident, rule in detection.suppressed if detection else ():
        suppressed[rule].append(incident)
    st.subheader("Allowlist", anchor=False)
    rows = st.container(gap="xsmall")
    indexed_rules = sorted(enumerate(rules), key=lambda item: not suppressed[item[1]])
    for index, rule in render_paginator("rule-page", "Rules", indexed_rules, _RULES_PER_PAGE):
        with rows, st.container(border=True, horizontal=True, vertical_alignment="center"):
            with st.container(gap=None):
                _render_rule(rule, suppressed[rule] if detection else None)
            on_click = partial(session.apply_change, "", partial(remove_allowlist_rule, session, rule))
            st.button("Remove", f"remove-rule-{index}-{hash(rule)}", on_click=on_click, icon=":material/delete:")


def _render_rule(rule: AllowlistRule, incidents: list[Incident] | None) -> None:
    """Render `rule` with the `incidents` that it suppresses, which are None if there is no log."""
    is_expired = rule.is_expired(datetime.now(UTC).date())
    expiry = f" :orange-badge[Expired on {rule.expires}]" if is_expired else f", until {rule.expires}"
    conditions = escape_markdown(_format_conditions(rule))
    st.markdown(f"**{escape_markdown(rule.reason)}** · {conditions}{expiry if rule.expires else ''}")
    if incidents:
        lines = [escape_markdown(format_incident(incident)) for incident in incidents[:_MAX_SUPPRESSED_LINES]]
        suffix = f", of which these are the {len(lines)} strongest" if len(lines) < len(incidents) else ""
        st.caption("  \n".join([f"It suppresses {pluralize(len(incidents), 'incident')}{suffix}:", *lines]))
    elif incidents is not None:
        st.caption("It suppresses nothing in these logs.")

"""Render the controls of the Compare page, which select the scenarios and specify how they are run."""

from collections.abc import Mapping
from functools import partial
from itertools import product
from typing import Any

import streamlit as st

from ids_core.estimators import CLASSIFIERS
from ids_core.exceptions import InputError, NothingToCompareError
from ids_core.experiments import (
    SEED_COUNT_TYPE,
    TUNABLE_SETTING_NAMES,
    ComparisonConfig,
    Scenarios,
)
from ids_core.metrics import METRICS
from ids_core.preprocessing import FOLD_COUNT_TYPE, RESAMPLERS
from ids_core.settings import format_setting
from ids_core.utils import capitalize_first, format_list, pluralize
from ids_core.workflow import SCENARIO_PRESETS, Workflow, append_current_settings, select_scenarios
from ids_ui.inputs import (
    join_tuning_texts,
    parse_comparison_config,
    parse_tuning_texts,
    serialize_comparison_config,
    split_tuning_texts,
)
from ids_ui.state import Session, add_scenarios
from ids_ui.widgets import (
    bind_widget,
    escape_markdown,
    render_radio,
    render_selectbox,
    render_toggle,
    render_validation_message,
)

_SCENARIO_SET_TITLES = {"own": "My pins"} | {name: title for name, (title, _) in SCENARIO_PRESETS.items()}
_FOLDS_HELP = (
    "Cross-validation tests each flow once. The folds are stratified and keep identical flows together, and scaling, "
    "resampling and ranking are fitted inside each fold."
)
_TUNING_HELP = (
    "Each run tries the values on an inner split of its training rows, and keeps those with the best metric. The test "
    "rows take no part. “size” is the number of features."
)


def _bind_field(session: Session, key: str, name: str, value: object, options: list[Any] | None = None) -> Any:
    """Return the `bind_widget` arguments for the field `name` of the config, which the URL parameter `key` holds."""

    def store_value(entered: Any) -> None:
        session.view_state.pop(key, None)
        if text := serialize_comparison_config(ComparisonConfig(**{name: entered}))[key]:
            session.view_state[key] = text

    return bind_widget(key, value, store_value, options)


def render_scenario_controls(session: Session) -> ComparisonConfig:
    """Render the controls that select the rows, and return the config that the view state holds."""
    config = parse_comparison_config(session.view_state)
    render_radio("pin-set", "Compare", _SCENARIO_SET_TITLES)
    names = list(append_current_settings(session.workspace.scenarios, session.settings))
    excluded_names = [name for name in names if name in config.excluded_names]
    with st.container():
        _render_grid_popover(session)
        if not config.preset and (len(names) > 1 or excluded_names):
            binding = _bind_field(session, "exclude", "excluded_names", excluded_names, names)
            st.multiselect("Leave out", placeholder="Nothing is left out", **binding)
    return config


def _render_grid_popover(session: Session) -> None:
    popover = st.popover("Pin a grid", icon=":material/grid_on:", key=session.get_widget_key("grid"), on_change="rerun")
    if not popover.open:
        return
    settings = session.settings
    with popover, st.container(width=420):
        st.caption("This pins the current settings once for each combination.")
        classifiers = _render_grid_values("Classifiers", CLASSIFIERS, settings.effective_classifier)
        resamplers = _render_grid_values("Resamplers", RESAMPLERS, settings.resampler)
        scenarios = {
            f"{CLASSIFIERS[name].title}, {RESAMPLERS[resampler].title}": settings.but(
                classifier=name, resampler=resampler
            )
            for name, resampler in product(classifiers, resamplers)
        }
        if st.button(f"Pin {pluralize(len(scenarios), 'scenario')}", "pin-grid", disabled=not scenarios):
            try:
                add_scenarios(session, scenarios)
            except InputError as error:
                st.error(escape_markdown(str(error)))
            else:
                session.reset_widget("grid")  # This closes the popover.
                st.rerun()


def _render_grid_values(label: str, specs: Mapping[str, Any], default: str) -> list[str]:
    return st.pills(
        label, list(specs), selection_mode="multi", default=[default], format_func=lambda name: specs[name].title
    )


def render_run_controls(session: Session, config: ComparisonConfig, scenarios: Scenarios) -> None:
    """Render the controls for the reference, the metric, the folds, the seeds and the tuning."""
    with st.container():
        if scenarios:
            render_selectbox("reference", "Reference", list(scenarios))
    st.selectbox(
        "Metric",
        format_func=lambda key: capitalize_first(METRICS[key].title),
        help=f"{METRICS[config.metric].description} Scenarios are tested, ranked and tuned by this metric.",
        **_bind_field(session, "compare-by", "metric", config.metric, list(METRICS)),
    )
    assert FOLD_COUNT_TYPE.bounds
    assert SEED_COUNT_TYPE.bounds
    min_count, max_count = map(int, FOLD_COUNT_TYPE.bounds)
    st.selectbox(
        "Folds",
        format_func=lambda count: f"{count} folds" if count else "One holdout",
        help=_FOLDS_HELP,
        **_bind_field(session, "folds", "fold_count", config.fold_count or 0, [0, *range(min_count, max_count + 1)]),
    )
    st.number_input(
        "Number of seeds",
        *SEED_COUNT_TYPE.bounds,
        help="Each seed draws another split. Several seeds take longer, and show how much the figures vary.",
        **_bind_field(session, "repeat", "seed_count", config.seed_count),
    )
    with st.container():
        _render_tuning_controls(session)
    render_toggle(
        "hold",
        "Hold the number of features equal",
        default=True,
        help="One threshold keeps more or fewer features once anything else changes, which would hide the effect "
        "of that change. So pins that share a threshold use as many features as the first of them.",
    )


def _render_tuning_controls(session: Session) -> None:
    def get_texts() -> dict[str, str]:
        return split_tuning_texts(session.view_state.get("tune", ""))

    def store_names(names: list[str]) -> None:
        session.view_state["tune"] = join_tuning_texts({name: get_texts().get(name, "") for name in names})
        session.validation_message = None

    def store_values(name: str, text: str) -> None:
        parse_tuning_texts(texts := get_texts() | {name: text})
        session.view_state["tune"], session.validation_message = join_tuning_texts(texts), None

    texts = get_texts()
    binding = bind_widget("tune", list(texts), store_names, list(TUNABLE_SETTING_NAMES))
    st.multiselect("Tune", placeholder="Nothing is tuned", help=_TUNING_HELP, select_all=False, **binding)
    for name, text in texts.items():
        value = session.settings.effective_classifier if name == "classifier" else getattr(session.settings, name)
        current = "" if value is None else f" The current value is {format_setting(name, value)}."
        with st.container():  # An error above the input would otherwise recreate the inputs below it.
            st.text_input(
                f"Values of {name}",
                placeholder="Separate them by commas",
                help=f"The setting is tuned once you enter its values.{current}",
                **bind_widget(f"tune-{name}", text, partial(store_values, name)),
            )
    try:
        parse_tuning_texts(texts)
    except InputError as error:  # Only a link can hold invalid values.
        st.error(escape_markdown(f"Nothing is tuned. {error}"))


def render_scenario_selection(session: Session, workflow: Workflow, config: ComparisonConfig) -> Scenarios:
    """Return the rows that `config` selects, and render a preset's save button or the reason why rows are missing."""
    saved_scenarios = session.workspace.scenarios
    all_names = list(append_current_settings(saved_scenarios, session.settings))
    try:
        scenarios = select_scenarios(workflow, saved_scenarios, config)
    except NothingToCompareError as error:
        st.info(str(error))
        return {}
    if config.preset:
        render_validation_message("keep-pins")
        on_click = partial(session.apply_change, "keep-pins", partial(add_scenarios, session, scenarios))
        st.button("Keep these as my pins", on_click=on_click, icon=":material/push_pin:")
    elif omitted_names := [name for name in all_names if name not in scenarios]:
        name_list = format_list(f"“{name}”" for name in omitted_names)
        st.caption(escape_markdown(f"This comparison leaves out {name_list}. You can change that on the left."))
    elif len(scenarios) < 2:
        st.info(
            "Press **Pin** above to keep the current settings. Then change anything, on any page, and both appear "
            "here side by side. Or choose a ready-made set on the left."
        )
    return scenarios

"""Test the dashboard's main workflows end to end, in Chromium."""

import re
import shutil

import joblib
import pandas as pd
from playwright.sync_api import expect

from ids_core.api import open_project
from tests.helpers.browser import (
    REPOSITORY_ROOT,
    locate_chart,
    move_slider,
    navigate_to_page,
    open_tab,
    pin_scenario,
    upload_files,
)
from tests.helpers.flows import INJECTION_STRINGS, make_flows


def download_file(tab, label):
    with tab.expect_download() as download_info:
        tab.get_by_test_id("stDownloadButton").get_by_text(label, exact=True).last.click()
    return download_info.value.path()


def test_threshold_slider_updates_charts_of_uploaded_flows(browser, server, real_data_directory):
    with open_tab(browser, f"{server.url}/data?classifiers=dt") as tab:
        upload_files(tab, real_data_directory / "cicids2017/sample.parquet")
        expect(tab.get_by_text("sample.parquet: 77,081 flows")).to_be_visible()
        for page, key in [("Balance", "balance"), ("Features", "ranking"), ("Explore", "recall")]:
            navigate_to_page(tab, page)
            expect(locate_chart(tab, key)).to_be_visible()
        expect(tab.get_by_test_id("stMetricValue")).to_contain_text("92.")
        recall_text = locate_chart(tab, "recall").text_content()
        locate_chart(tab, "curve").evaluate("plot => { plot.testMarker = 1 }")
        locate_chart(tab, "curve").locator(".legendtoggle").first.click()
        tab.wait_for_function("document.querySelector('.js-plotly-plot').data[0].visible === 'legendonly'")
        box = locate_chart(tab, "curve").locator(".nsewdrag").first.bounding_box()
        tab.mouse.move(box["x"] + 40, box["y"] + 30)
        tab.mouse.down()
        tab.mouse.move(box["x"] + 150, box["y"] + 120, steps=4)
        tab.mouse.up()
        view_script = "plot => [plot.testMarker, plot.layout.xaxis.range, plot.data[0].visible]"
        zoomed_view = locate_chart(tab, "curve").evaluate(view_script)
        assert zoomed_view[1][1] < 60

        move_slider(tab, 20)
        expect(tab.get_by_text("2 of 78 features kept")).to_be_visible()
        expect(locate_chart(tab, "times")).to_contain_text("DT, 2")
        expect(locate_chart(tab, "recall")).not_to_have_text(recall_text)
        assert locate_chart(tab, "curve").evaluate(view_script) == zoomed_view
        assert "threshold=0.5" in tab.url

        with open_tab(browser, tab.url) as other_user_tab:
            expect(other_user_tab.get_by_text("This view was made from uploaded files")).to_be_visible()
            assert "sample.parquet" not in other_user_tab.content()
        navigate_to_page(tab, "Score")
        expect(tab.get_by_text("Decision tree on 2 features")).to_be_visible()
        navigate_to_page(tab, "Features")
        expect(tab.get_by_test_id("stSlider")).to_contain_text("0.50")


STALE_UPDATE_SCRIPT = """async (plot, source) => {
    const { default: updateChart } = await import(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
    const version = { ...plot.version, revision: plot.version.revision - 1 };
    const data = { figure: '{"data":[],"layout":{}}', version };
    const runCleanup = updateChart({ data, parentElement: plot.parentElement });
    runCleanup();
    await new Promise((resolve) => setTimeout(resolve, 200));
    return plot.data?.length;
}"""


def test_chart_ignores_stale_update(browser, server):
    # Streamlit delivers a superseded update, and then calls its cleanup although the chart is still mounted.
    with open_tab(browser, f"{server.url}/balance") as tab:
        expect(locate_chart(tab, "balance")).to_contain_text("Training, original")
        component_source = (REPOSITORY_ROOT / "ids_ui/widgets/frontend/chart.js").read_text()
        assert locate_chart(tab, "balance").evaluate(STALE_UPDATE_SCRIPT, component_source) == 3


def click_point(tab, plot, box):
    """Hover over the center of `box` until `plot` shows its tooltip, and then click."""
    tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    expect(plot.locator(".hovertext")).to_be_visible()
    tab.mouse.down()
    tab.mouse.up()


def click_last_point(tab, key, trace_index):
    """Click the last point of a trace, and return the title of the detector that it represents."""
    plot = locate_chart(tab, key)
    plot.scroll_into_view_if_needed()
    box = plot.locator(".scatterlayer .trace").nth(trace_index).locator(".point").last.bounding_box()
    title = plot.evaluate(f"plot => plot.data.filter(trace => trace.x.length)[{trace_index}].customdata.at(-1)")
    click_point(tab, plot, box)
    return title


def test_selected_detector_is_current_on_all_pages(browser, server):
    query = "classifiers=dt&thresholds=0.4&trees=3&rounds=3&cap=500&floor=100"
    with open_tab(browser, f"{server.url}/?{query}") as tab:
        detector_label = tab.get_by_text("Detector:")
        expect(tab.get_by_text("The curve is complete")).to_be_visible()
        expect(detector_label).to_contain_text(click_last_point(tab, "class", 0))
        assert "threshold=0.4" in tab.url
        navigate_to_page(tab, "Attack mix")
        expect(tab.get_by_role("button", name="Use as detector")).to_be_enabled()
        expect(locate_chart(tab, "trade-off")).to_contain_text("Two-step detector")
        missed_text = locate_chart(tab, "missed").text_content()
        move_slider(tab, 41)
        expect(detector_label).to_contain_text("alerting above 0.9")
        expect(locate_chart(tab, "missed")).not_to_have_text(missed_text)
        tab.get_by_role("button", name="Use as detector").click()
        expect(tab.get_by_role("button", name="This is the detector")).to_be_visible()
        title = detector_label.locator("strong").inner_text()
        navigate_to_page(tab, "Checks")
        expect(tab.get_by_text(f"Findings · {title}")).to_be_visible()
        tab.reload()
        expect(detector_label).to_contain_text(title)


def test_clicking_knee_selects_detector_named_in_caption(browser, server):
    with open_tab(browser, f"{server.url}/?classifiers=dt&cap=500&floor=100") as tab:
        tab.get_by_text("Draw the search's curve too").click()
        expect(locate_chart(tab, "curve")).to_contain_text("by forward search")
        expect(tab.get_by_text("The curve is complete")).to_be_visible()
        caption = tab.get_by_text("marks the knee")
        expect(caption).not_to_contain_text("provisional")
        knee_title = caption.inner_text().split(": ")[-1].rstrip(".")
        tab.wait_for_function(
            "title => document.querySelector('.js-plotly-plot').data"
            ".some(trace => trace.uid == 'knee' && trace.customdata == title)",
            arg=knee_title,
        )
        plot = locate_chart(tab, "curve")
        click_point(tab, plot, plot.locator(".traceknee .point").bounding_box())
        expect(tab.get_by_text("Detector:")).to_contain_text(knee_title)


def test_scenario_comparison_appears_in_report(browser, server, tmp_path):
    with open_tab(browser, f"{server.url}/?classifiers=dt&trees=3&rounds=3&cap=500&floor=100") as tab:
        expect(locate_chart(tab, "recall")).to_contain_text("DT")
        pin_scenario(tab, "as it was")
        move_slider(tab, 1)
        expect(tab).to_have_url(re.compile("threshold=0.31"))
        pin_scenario(tab, INJECTION_STRINGS[1])
        navigate_to_page(tab, "Attack mix")
        tab.get_by_text("Most detection within a budget").click()
        expect(tab).to_have_url(re.compile("aim=budget"))
        navigate_to_page(tab, "Compare")
        expect(tab.get_by_test_id("stTable").last).to_contain_text("At most 1,000 false alerts a day")
        expect(locate_chart(tab, "class-differences")).to_contain_text(INJECTION_STRINGS[1])
        tab.get_by_role("button", name="Save").click()
        report_path = shutil.copy(download_file(tab, "Report"), tmp_path / "report.html")
    with open_tab(browser, report_path.as_uri()) as tab:
        expect(tab.get_by_text(f"{INJECTION_STRINGS[1]}, against as it was.")).to_be_visible()
        expect(tab.get_by_text("Current settings, against as it was.")).to_be_visible()


def test_adding_local_traffic_removes_domain_shift_warning(browser, server, tmp_path):
    training_flows = make_flows(class_separation=30)
    training_flows.to_csv(training_path := tmp_path / "training.csv", index=False)
    attack_mean = training_flows.query("Label == 'DoS'").mean(numeric_only=True)
    for name, seed in (("monday.csv", 1), ("tuesday.csv", 2)):
        flows = make_flows({"BENIGN": 900}, seed, class_separation=30).drop(columns="Label")
        shifted_flows = flows + (flows.mean() - attack_mean)
        shifted_flows.to_csv(tmp_path / name)
    with open_tab(browser, f"{server.url}/data?threshold=all&classifiers=knn") as tab:
        upload_files(tab, training_path)
        expect(tab.get_by_text("training.csv: 720 flows")).to_be_visible()
        navigate_to_page(tab, "Score")
        expect(tab.get_by_text("Logs or flows to score")).to_be_visible()
        upload_files(tab, tmp_path / "tuesday.csv", name="new")
        expect(tab.get_by_text("This is not the network that the detector knows")).to_be_visible()
        tab.get_by_text("Teach it your own network").click()
        tab.locator("[class*=st-key-upload-own] input[type=file]").set_input_files(tmp_path / "monday.csv")
        tab.get_by_role("button", name="Take them as normal").click()
        expect(tab.get_by_text("your own traffic from monday.csv")).to_be_visible()
        expect(tab.get_by_text(re.compile(r"0 alerts and \d\d? unfamiliar in 900 flows"))).to_be_visible()
        expect(tab.get_by_text("This is not the network")).to_have_count(0)


def test_allowed_incident_stays_suppressed_after_reload(browser, server):
    with open_tab(browser, f"{server.url}/score?threshold=all&classifier=dt", (1280, 720)) as tab:
        tab.get_by_role("button", name="Try it on a simulated log").first.click()
        expect(locate_chart(tab, "timeline")).to_be_in_viewport()
        expect(tab.get_by_text("203.0.113.7 scanned")).to_be_in_viewport()
        tab.get_by_role("button", name="Allow", exact=True).first.click()
        popover = tab.get_by_test_id("stPopoverBody").filter(has_text="The rule will suppress")
        popover.get_by_label("Why is this harmless?").fill("**our** scanner")
        popover.get_by_role("button", name="Add the rule").click()
        expect(tab.get_by_text("1 that the allowlist suppresses")).to_be_visible()
        tab.reload()
        expect(tab.get_by_text("**our** scanner")).to_be_visible()
        tab.locator("[class*=st-key-remove-rule]").get_by_role("button").click()
        expect(tab.get_by_text("that the allowlist suppresses")).to_have_count(0)


def download_balance_table(tab):
    tab.locator(".st-key-table-balance").get_by_text("Table", exact=True).click()
    button = tab.locator(".st-key-download-balanced-classes").get_by_text("Download CSV").first
    expect(button).to_be_visible()
    tab.wait_for_timeout(1500)  # Wait for the expander's opening animation.
    with tab.expect_download() as download_info:
        button.click()
    return download_info.value.path().read_text()


def test_markup_in_names_stays_literal_in_all_outputs(browser, server, tmp_path):
    frame = make_flows({"BENIGN": 900} | dict(zip(INJECTION_STRINGS, [300, 200, 3, 2], strict=True)))
    frame.to_csv(path := tmp_path / "**bold** [a](b).csv", index=False)
    with open_tab(browser, f"{server.url}/data?threshold=all&trees=5&rounds=5") as tab:
        upload_files(tab, path)
        expect(tab.get_by_text("**bold** [a](b).csv")).to_be_visible()
        for name in INJECTION_STRINGS:
            expect(locate_chart(tab, "classes")).to_contain_text(name)
        navigate_to_page(tab, "Balance")
        expect(tab.get_by_text("set aside")).to_contain_text("smile")
        note_text = tab.get_by_text("set aside").inner_text().replace("\u2060", "")
        assert f"{INJECTION_STRINGS[2]} (3 rows), {INJECTION_STRINGS[3]}" in note_text
        assert "'=1+1" in download_balance_table(tab)
        navigate_to_page(tab, "Score")
        expect(tab.get_by_text("Detector:")).to_be_visible()
        upload_files(tab, path, name="new")
        predictions = pd.read_csv(download_file(tab, "Download verdicts"))["verdict"]
        assert (predictions == frame["Label"]).mean() > 0.9
        tab.get_by_role("button", name="Save").click()
        project_path = shutil.copy(download_file(tab, "Project"), tmp_path / "saved.flowgain")
        assert open_project(project_path).settings.trees == 5
        estimator = joblib.load(download_file(tab, "Detector"))
        assert estimator.verdicts(frame).tolist() == [prediction.lstrip("'") for prediction in predictions]
        assert estimator.title == open_project(project_path).detector.title
        report_path = shutil.copy(download_file(tab, "Report"), tmp_path / "report.html")
    with open_tab(browser, report_path.as_uri()) as tab:
        expect(tab.locator(".js-plotly-plot")).to_have_count(9)
        expect(tab.locator(".js-plotly-plot").nth(6)).to_contain_text("<b>x</b>")
    with open_tab(browser, f"{server.url}/data") as tab:
        upload_files(tab, project_path)
        expect(tab.get_by_text("1,405 flows")).to_be_visible()
        navigate_to_page(tab, "Score")
        expect(tab.get_by_text("Detector:")).to_contain_text(open_project(project_path).detector.title)

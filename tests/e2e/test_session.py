"""Test the session end to end across reloads, history navigation, edits and disconnects, in Chromium."""

import re

import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

from tests.helpers.browser import (
    ThrottlingProxy,
    locate_chart,
    move_slider,
    navigate_to_page,
    open_tab,
    pin_scenario,
    start_dashboard,
    upload_files,
)
from tests.helpers.flows import make_flows

FAST_QUERY = "threshold=all&thresholds=all&classifiers=dt&trees=3&rounds=3"


@pytest.fixture
def flows_path(tmp_path):
    make_flows().to_csv(path := tmp_path / "private.csv", index=False)
    return path


def test_workspace_survives_reload_in_same_browser_only(browser, server, flows_path):
    with open_tab(browser, f"{server.url}/data?{FAST_QUERY}") as tab:
        upload_files(tab, flows_path)
        expect(tab.get_by_text("private.csv: 720 flows")).to_be_visible()
        pin_scenario(tab, "my first")
        navigate_to_page(tab, "Score")
        expect(tab.get_by_text("Logs or flows to score")).to_be_visible()
        upload_files(tab, flows_path, name="new")
        expect(tab.get_by_text("in 720 flows")).to_be_visible()
        tab.reload()
        expect(tab.get_by_text("in 720 flows")).to_be_visible()
        navigate_to_page(tab, "Compare")
        expect(tab.get_by_test_id("stMain").locator("strong").get_by_text("my first")).to_be_visible()
        with open_tab(browser, tab.url) as other_user_tab:
            expect(other_user_tab.get_by_text("This view was made from uploaded files")).to_be_visible()
            assert "private.csv" not in other_user_tab.content()


def test_further_dataset_and_folds_survive_reload(browser, server, tmp_path):
    make_flows({"normal": 90, "probe": 60}, feature_count=2).to_csv(other_path := tmp_path / "other.csv", index=False)
    with open_tab(browser, f"{server.url}/compare?{FAST_QUERY}&cap=200&floor=0&folds=2") as tab:
        tab.get_by_text("Datasets", exact=True).click()
        upload_files(tab, other_path)
        expect(tab.get_by_text("It has 150 rows, 2 features and 2 classes")).to_be_visible()
        tab.reload()
        expect(tab.get_by_test_id("stTable").first).to_contain_text("other.csv")
        with tab.expect_download() as download:
            tab.get_by_role("button", name="Every run (CSV)").click()
        assert pd.read_csv(download.value.path()).query("dataset == 'other.csv'")["fold"].tolist() == [1, 2]


def test_label_prompt_survives_reload_but_does_not_pass_to_new_tab(browser, server, tmp_path):
    flows = make_flows()
    flows.assign(f8=flows.pop("Label").str.len()).to_csv(path := tmp_path / "unlabeled.csv", index=False)
    url, prompt_text = f"{server.url}/data?{FAST_QUERY}", "Which column holds the classes?"
    with browser.new_context() as context:
        (tab := context.new_page()).goto(url)
        upload_files(tab, path)
        for _ in range(2):
            expect(tab.get_by_text(prompt_text)).to_be_visible()
            tab.reload()
        expect(tab.get_by_text(prompt_text)).to_be_visible()
        tab.close()
        (new_tab := context.new_page()).goto(url)
        expect(locate_chart(new_tab, "classes")).to_be_visible()
        assert not new_tab.get_by_text(prompt_text).count()


def test_page_names_missing_upload_after_server_restart(browser, flows_path):
    tab = browser.new_page()
    with start_dashboard() as first_server:
        tab.goto(f"{first_server.url}/data?{FAST_QUERY}")
        upload_files(tab, flows_path)
        expect(tab.get_by_text("private.csv: 720 flows")).to_be_visible()
        navigate_to_page(tab, "Explore")
        expect(locate_chart(tab, "recall")).to_contain_text("Bot")
    expect(tab.get_by_role("slider")).to_be_disabled()
    with start_dashboard(port=first_server.port):
        expect(tab.get_by_text("This view was made from uploaded files")).to_contain_text("It needs private.csv")
    tab.close()


def test_back_button_undoes_one_change_per_press(browser, server):
    with open_tab(browser, f"{server.url}/?classifiers=dt&thresholds=0.4") as tab:
        slider = tab.get_by_role("slider").first
        for value in ("0.31", "0.32"):
            move_slider(tab, 1)
            expect(tab).to_have_url(re.compile(f"threshold={value}"))
        navigate_to_page(tab, "Features")
        expect(locate_chart(tab, "ranking")).to_contain_text("threshold 0.32")
        tab.get_by_role("button", name="settings changed").click()
        tab.get_by_text("Reset all settings").click()
        expect(locate_chart(tab, "ranking")).to_contain_text("threshold 0.3")
        expect(locate_chart(tab, "ranking")).not_to_contain_text("threshold 0.32")
        expect(tab).to_have_url(f"{server.url}/features")
        tab.go_back()
        expect(locate_chart(tab, "ranking")).to_contain_text("threshold 0.32")
        tab.go_back()
        expect(locate_chart(tab, "curve")).to_be_visible()
        for value in ("0.31", "0.3"):
            tab.go_back()
            expect(slider).to_have_value(value)
        tab.go_forward()
        expect(slider).to_have_value("0.31")


def test_history_jump_across_pages_restores_settings(browser, server):
    with open_tab(browser, f"{server.url}/?classifiers=dt&thresholds=0.4") as tab:
        move_slider(tab, 1)
        expect(tab).to_have_url(re.compile("threshold=0.31"))
        navigate_to_page(tab, "Features")
        expect(locate_chart(tab, "ranking")).to_contain_text("threshold 0.31")
        tab.evaluate("history.go(-2)")
        expect(locate_chart(tab, "curve")).to_be_visible()
        expect(tab.get_by_role("slider").first).to_have_value("0.3")
        expect(tab).not_to_have_url(re.compile("threshold=0.31"))


def test_delayed_server_response_does_not_modify_history(browser, server):
    delayed_messages, is_delaying = [], False

    def intercept_websocket(route):
        def forward_message(message):
            if is_delaying:
                delayed_messages.append((route, message))
            else:
                route.send(message)

        route.connect_to_server().on_message(forward_message)

    with browser.new_page() as tab:
        tab.route_web_socket("**/_stcore/stream", intercept_websocket)
        tab.goto(f"{server.url}/?classifiers=dt&thresholds=0.4")
        move_slider(tab, 1)
        expect(tab).to_have_url(re.compile("threshold=0.31"))
        navigate_to_page(tab, "Features")
        expect(locate_chart(tab, "ranking")).to_contain_text("threshold 0.31")
        move_slider(tab, 1)
        expect(locate_chart(tab, "ranking")).to_contain_text("threshold 0.32")
        is_delaying = True
        for _ in range(2):
            tab.go_back()
            tab.wait_for_timeout(1000)
        while delayed_messages:
            route, message = delayed_messages.pop(0)
            route.send(message)
        is_delaying = False
        expect(locate_chart(tab, "curve")).to_be_visible()
        tab.go_back()
        expect(tab).to_have_url(f"{server.url}/?classifiers=dt&thresholds=0.4", timeout=5000)
        expect(tab.get_by_role("slider").first).to_have_value("0.3")


def select_cell(tab, table, row, column):
    table.scroll_into_view_if_needed()
    table.click(position={"x": 60, "y": 52 + 35 * row})
    for _ in range(column):
        tab.keyboard.press("ArrowRight", delay=100)


def test_multi_cell_paste_renames_classes_without_scrolling(browser, server):
    with open_tab(browser, f"{server.url}/data?classifiers=dt") as tab:
        tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
        expect(locate_chart(tab, "classes")).to_contain_text("PortScan")
        tab.get_by_test_id("stMain").evaluate("main => { main.scrollTop = 200 }")
        select_cell(tab, table := tab.get_by_test_id("stDataFrame").first, 1, 2)
        initial_y = table.bounding_box()["y"]
        tab.evaluate("navigator.clipboard.writeText('Noise\\nNoise')")
        tab.keyboard.press("Control+v")
        expect(locate_chart(tab, "classes")).not_to_contain_text("PortScan")
        expect(locate_chart(tab, "classes")).not_to_contain_text("DoS Hulk")
        assert table.bounding_box()["y"] == pytest.approx(initial_y, abs=30)


def test_target_edit_applies_without_scrolling(browser, server):
    with open_tab(browser, f"{server.url}/balance?seed=3") as tab:
        expect(tab.get_by_text("Oversampling", exact=True)).to_be_visible()
        select_cell(tab, table := tab.get_by_test_id("stDataFrame").first, 0, 4)
        initial_y = table.bounding_box()["y"]
        tab.keyboard.press("Enter", delay=200)
        tab.locator(".gdg-input").fill("2,700")
        tab.keyboard.press("Enter", delay=200)
        expect(tab).to_have_url(re.compile("targets=.*BENIGN.*2700"))
        tab.wait_for_timeout(1000)  # The table is recreated after its edit has been applied.
        table.wait_for()
        assert table.bounding_box()["y"] == pytest.approx(initial_y, abs=30)


def test_upload_error_is_visible_only_on_data_page(browser, server, tmp_path):
    (empty_path := tmp_path / "empty.csv").touch()
    with open_tab(browser, f"{server.url}/data?classifiers=dt") as tab:
        expect(locate_chart(tab, "classes")).to_be_visible()
        locate_chart(tab, "classes").scroll_into_view_if_needed()
        upload_files(tab, empty_path)
        expect(tab.get_by_text("empty.csv is empty")).to_be_in_viewport()
        navigate_to_page(tab, "Balance")
        expect(locate_chart(tab, "balance")).to_be_visible()
        expect(tab.get_by_text("empty.csv is empty")).to_have_count(0)


def wait_until_sent(tab, proxy, byte_count):
    for _ in range(900):
        if proxy.bytes_sent > byte_count:
            return
        tab.wait_for_timeout(100)
    pytest.fail(f"The browser did not send {byte_count:,.0f} bytes within 90 seconds.")


def test_page_change_reports_cancelled_upload(browser, server, tmp_path):
    (large_path := tmp_path / "large.csv").write_bytes(b"1,a\n" * 10_000_000)
    with ThrottlingProxy(server.port, 1e6) as proxy, open_tab(browser, f"{proxy.url}/data?classifiers=dt") as tab:
        expect(locate_chart(tab, "classes")).to_be_visible()
        upload_files(tab, large_path)
        wait_until_sent(tab, proxy, 1e6)
        navigate_to_page(tab, "Balance")
        expect(tab.get_by_text("The upload of large.csv was cancelled")).to_be_visible()


def test_full_size_upload_recovers_from_dropped_connection(browser, flows_path, full_size_directory):
    with start_dashboard() as server, ThrottlingProxy(server.port, 30e6) as proxy:
        (tab := browser.new_page()).goto(f"{proxy.url}/data?{FAST_QUERY}")
        upload_files(tab, flows_path)
        expect(tab.get_by_text("private.csv: 720 flows")).to_be_visible()
        upload_files(tab, *sorted(full_size_directory.iterdir()))
        wait_until_sent(tab, proxy, 200e6)
        proxy.drop_connections()
        expect(tab.locator("input[type=file]")).to_be_disabled()
        proxy.is_down = False
        expect(tab.get_by_text("was interrupted")).to_be_visible()
        expect(tab.get_by_text("private.csv: 720 flows")).to_be_visible()
        upload_files(tab, *sorted(full_size_directory.iterdir()))
        expect(tab.get_by_text("2,830,743 flows")).to_be_visible()
        proxy.drop_connections()
        proxy.is_down = False
        tab.reload()
        expect(tab.get_by_text("2,830,743 flows")).to_be_visible()
        assert "Traceback" not in server.log()
        tab.close()


def test_closing_tab_cancels_running_tasks(browser):
    with start_dashboard() as server:
        with open_tab(browser, f"{server.url}/?classifiers=rf,et&trees=1000&threshold=all&floor=20000") as tab:
            expect(tab.get_by_text("Training on these features")).to_be_visible()
            assert any(psutil.Process(server.pid).cpu_percent(1) > 30 for _ in range(30))
        # These 7 seconds are less than CLIENT_TIMEOUT_SECONDS, after which the tasks would be cancelled anyway.
        assert any(psutil.Process(server.pid).cpu_percent(0.5) < 5 for _ in range(14))

"""The leaderboard page, in a real browser."""

import pytest
from playwright.sync_api import expect

from support import run, simulate, small_config

HOSTILE = "</script><script>alert(1)</script> $x_1$ a|b"


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    table = simulate().assign(group=lambda t: t["group"].replace({"c": f"z{HOSTILE}"}))
    table[HOSTILE] = table["logit"].where(table.index % 3 > 0, 0)
    own = {"path": table, "formula": "logit ~ x + group", "labels": {"logit": ["logit_llm", HOSTILE]}}
    config = small_config(repetitions=20, experiments=[{"expert-share": {"experts": [150, 300, 500]}}])
    config |= {"datasets": [*config["datasets"], {"table": own}], "methods": ["llm-only", "ppi", "ppi++"]}
    return run(config, designs=["uniform", "stratified"], out=tmp_path_factory.mktemp("page"))


@pytest.fixture
def opened(board, page):
    """The page, which may not use a network, open a dialog or raise an error."""
    events = []
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or events.append(request.url))
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", lambda error: events.append(error))
    page.goto((board.folder / "leaderboard.html").as_uri())
    yield page
    assert events == []


def test_a_reader_picks_what_to_see_and_the_address_keeps_it(board, opened):
    page = opened
    assert page.locator("h2").all_inner_texts()[:2] == ["Recommendation for table", "Which method to use"]
    for link in page.locator("a[href$='.csv'], a[href$='.png']").all():
        assert (board.folder / link.get_attribute("href")).is_file()

    ranked = page.locator("table.sortable:visible tbody").first.locator("b")
    expected = board.to_frame().query("data == 'own' and design == 'uniform' and not below_line")
    assert [name.rstrip("†") for name in ranked.all_inner_texts()] == list(expected["method"])
    page.get_by_role("button", name="sRMSE").click()
    assert [name.rstrip("†") for name in ranked.all_inner_texts()] == list(expected.sort_values("srmse")["method"])

    for name, value in {"sampler": "stratified", "annotator": HOSTILE, "size": "500/1500"}.items():
        page.locator(f"select[name={name}]").select_option(value)
    page.get_by_label("llm-only").uncheck()
    page.reload()
    assert page.locator(".board:visible").get_attribute("data-sampler") == "stratified"
    expect(page.locator("#chart .scatterlayer .trace")).to_have_count(3)
    rows = board.summary.query("design == 'stratified' and annotator == @HOSTILE and method == 'ppi++'")
    every_size, one_size = (page.locator("#tables table").nth(i).locator("tr", has_text="ppi++") for i in (0, 1))
    shown = [float(text.split("×")[0]) for text in every_size.locator("td").all_inner_texts()[1:]]
    assert shown == pytest.approx(list(rows["interval_efficiency"]), abs=0.011)
    assert float(one_size.locator("td").nth(5).inner_text()) == pytest.approx(rows["srmse"].iloc[2], rel=0.01)
    page.locator("#tables summary").click()
    assert HOSTILE in page.locator("#tables details").inner_text()

    page.locator("#chart .point").last.hover(force=True)
    expect(page.locator("#chart .hoverlayer")).to_contain_text(f"{shown[2]:.2f}×")
    page.get_by_role("link", name="Binary label as outcome").click()
    assert "simulated" in page.locator(".board:visible").get_attribute("data-track")


def test_it_works_on_a_phone_in_the_dark_and_by_keyboard(opened):
    page = opened
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.reload()
    expect(page.locator("#chart .scatterlayer .trace")).to_have_count(4)
    page.evaluate("document.querySelectorAll('details').forEach(own => own.open = true)")
    assert page.evaluate(
        "[...document.querySelectorAll('td, select, svg')].every(e => e.getBoundingClientRect().right <= 390)"
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator(".board:visible td[data-label=Coverage]").first.is_visible()
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 30)"

    page.locator("select[name=track]").focus()
    for key in "Tab", "ArrowDown":
        page.keyboard.press(key)
    assert "sampler=stratified" in page.url
    page.get_by_label("expert-only").focus()
    for key in "Space", "Tab", "Space":
        page.keyboard.press(key)
    expect(page.locator("#chart .scatterlayer .trace")).to_have_count(2)

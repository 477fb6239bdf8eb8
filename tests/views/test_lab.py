import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

from gapbatch import LADDER, InputError, diagnose_gap
from gapbatch.core.datasets import dataset
from gapbatch.core.vocabulary import CLASSES, REPAIRS, STATUS_FIELDS
from gapbatch.views.lab import write_lab
from gapbatch.views.palette import CLASS_COLOURS
from gapbatch.views.typescript import javascript_module
from tests.support.browser import chromium_fixture, open_page_fixture, require_tool, watch  # noqa: F401

FIXTURE = json.loads(dataset("states.json").read_text())
PLAY_INTERVAL_MS = 3000
PHONE = {"width": 390, "height": 664}
SMALL_PHONE = {"width": 320, "height": 568}
PHONE_ON_ITS_SIDE = {"width": 844, "height": 340}
DESKTOP = {"width": 1280, "height": 720}
LIT_RUNG = ".rungs [aria-current=true]"

# Whether an element's top and bottom are both inside the window, with nothing over them.
IN_SIGHT = """(element) => {
  const { left, width, top, bottom } = element.getBoundingClientRect();
  const hit = (y) => document.elementFromPoint(left + width / 2, y);
  return element.contains(hit(top + 2)) && element.contains(hit(bottom - 2));
}"""

CLIPPED = """() => [...document.querySelectorAll("html, body *")]
  .filter((element) => element.checkVisibility())
  .filter((element) => {
    const { left, right } = element.getBoundingClientRect();
    const spills = element.clientWidth && element.scrollWidth > element.clientWidth + 1;
    return left < 0 || right > innerWidth || spills;
  })
  .map((element) => element.outerHTML.slice(0, 80))"""

# Shown text whose contrast with the nearest fill behind it is under WCAG's 4.5.
HARD_TO_READ = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colour) => {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data]
      .map((byte) => (byte < 11 ? byte / 3295 : ((byte / 255 + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const fill = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? fill(element.parentElement) : colour;
  };
  return [...document.querySelectorAll("body :not([aria-disabled=true])")]
    .filter((element) => element.checkVisibility())
    .filter((element) => [...element.childNodes].some((node) => node.data?.trim()))
    .filter((element) => {
      const ratio = luminance(getComputedStyle(element).color) / luminance(fill(element));
      return Math.max(ratio, 1 / ratio) < 4.5;
    })
    .map((element) => element.textContent);
}"""


@pytest.fixture(scope="module")
def lab_file(tmp_path_factory):
    return write_lab(tmp_path_factory.mktemp("lab") / "lab.html")


@pytest.fixture
def page(open_page, lab_file):
    """The lab, on a clock that moves only when a test moves it."""
    page = open_page(lab_file)
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    return page


def click(page, *names):
    for name in names:
        # Forced, so that a control marked unavailable is pressed too.
        page.get_by_role("button", name=name, exact=True).click(force=True)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def texts(page, selector):
    return page.locator(selector).filter(visible=True).all_inner_texts()


def shown(page):
    return page.inner_text("#position")[:5], page.inner_text("#classification")


def unavailable(page):
    return texts(page, "[aria-disabled=true]")


def choose(page, **values):
    for field, value in values.items():
        page.select_option(f"#{field}", value)


def style(page, selector, name, pseudo=None):
    read = "([at, name, pseudo]) => getComputedStyle(document.querySelector(at), pseudo)[name]"
    return page.evaluate(read, [selector, name, pseudo])


def in_sight(page, selector):
    return page.eval_on_selector(selector, IN_SIGHT)


def each_view(page):
    """Show every slot, a free state with many alternatives, and the static ladder."""
    for index, slot in enumerate(FIXTURE):
        page.eval_on_selector(f"[data-slot='{index}']", "(button) => button.click()")
        yield slot["title"]
    click(page, "Free mode")
    choose(page, heartbeat_status="unknown", sequence_status="unknown")
    yield "free mode"
    click(page, "Static ladder")
    yield "static ladder"
    click(page, "Interactive lab")


def test_write_lab_fills_an_empty_file_and_returns_its_absolute_path(tmp_path, lab_file):
    (tmp_path / "lab.html").touch()
    assert write_lab("lab.html") == tmp_path / "lab.html"
    assert (tmp_path / "lab.html").read_bytes() == lab_file.read_bytes()


@pytest.mark.parametrize("name", ["no-folder/lab.html", ".", "nul\0.html"])
def test_a_bad_path_is_an_input_error(tmp_path, name):
    with pytest.raises(InputError, match="Cannot write"):
        write_lab(tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def test_importing_the_lab_does_not_import_jinja2():
    code = "import sys, gapbatch.views.lab; print('jinja2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_lab_holds_the_generated_module(lab_file):
    assert javascript_module() in lab_file.read_text(encoding="utf-8")


def test_each_class_has_a_colour_of_its_own():
    assert tuple(CLASS_COLOURS) == CLASSES
    assert len(set(CLASS_COLOURS.values())) == 8


@pytest.mark.parametrize("scenario", ["canonical", "unknowns", "conflicts"])
def test_stepping_lights_the_deciding_rung_of_each_slot(page, scenario):
    click(page, scenario.capitalize())
    slots = [slot for slot in FIXTURE if slot["scenario"] == scenario]
    assert texts(page, ".slots time") == [slot["start"][11:16] for slot in slots]
    for slot in slots:
        name, reason = slot["expected_classification"], diagnose_gap(slot).reason
        lit = f"[data-layer={slot['expected_decisive_layer']}] [aria-current=true]"
        assert shown(page) == (slot["start"][11:16], name)
        assert texts(page, f"{lit} .class, .because") == [name, reason]
        assert texts(page, "#reason, #repair") == [reason, REPAIRS[name]]
        assert texts(page, "#evidence code") == slot["evidence_ids"]
        click(page, "Step")
    assert shown(page)[0] == slots[-1]["start"][11:16]
    assert unavailable(page) == ["Step", "Pause"]


def test_back_and_reset_restore_exactly_what_was_shown(page):
    click(page, "Unknowns")
    first = page.inner_html("main")
    assert unavailable(page) == ["Back", "Pause"]
    click(page, "Back", "Step", "Back")
    assert page.inner_html("main") == first
    click(page, "14:10 No halt list covers the slot")
    assert texts(page, ".outcome") == ["passed", "passed", "decides", *["not read"] * 3]
    click(page, "Reset")
    assert page.inner_html("main") == first


def test_play_advances_until_paused_or_finished(page):
    click(page, "Play", "Play")
    page.clock.run_for(2 * PLAY_INTERVAL_MS)
    assert shown(page) == ("13:40", "expected_halt")
    click(page, "Pause")
    page.clock.run_for(9 * PLAY_INTERVAL_MS)
    assert shown(page) == ("13:40", "expected_halt")
    click(page, "Play")
    page.clock.run_for(9 * PLAY_INTERVAL_MS)
    assert shown(page) == ("13:55", "bar_builder_error")
    assert unavailable(page) == ["Step", "Pause"]
    click(page, "Play")
    assert shown(page) == ("13:30", "present")


def test_any_other_control_stops_play(page):
    for control in ("Step", "Back", "Reset", "Conflicts", "Free mode", "Static ladder"):
        click(page, "Unknowns", "Step", "Play", control)
        before = page.inner_html("main")
        page.clock.run_for(2 * PLAY_INTERVAL_MS)
        assert page.inner_html("main") == before, control


def test_a_doubt_shows_what_a_guess_would_hide_and_how_to_settle_it(page):
    assert not page.is_visible("#doubt")
    click(page, "Unknowns", "Step", "Step")
    assert texts(page, "#alternatives .condition") == ["if halt is inactive", "if halt is active"]
    assert texts(page, "#alternatives .class") == ["inactive", "expected_halt"]
    assert texts(page, "#flags code") == ["--halts", "--assume no-halts"]
    click(page, "Step", "Step")
    assert texts(page, "#alternatives .class") == ["inactive", "bar_builder_error"]
    assert "not independent" in page.inner_text("#warning")
    click(page, "Conflicts")
    assert texts(page, "#alternatives .class") == ["inactive", "closed_session"]
    assert not page.is_visible("#supply")


def test_the_manual_quotes_the_page(page):
    manual = (Path(__file__).parents[2] / "docs/lab.md").read_text(encoding="utf-8")
    quoted = manual.split("```text")[1].split("```")[0]
    click(page, "Unknowns", "Step", "Step")
    assert " ".join(texts(page, "[aria-live], #doubt")).split() == quoted.split()


def test_free_mode_sets_every_layer(page):
    assert texts(page, "select") == []
    click(page, "Free mode")
    assert unavailable(page) == ["Back", "Step", "Play", "Pause"]
    for field, value, expected in [
        ("activity_status", "no_trades", "inactive"),
        ("activity_independent", "false", "unknown"),
        ("sequence_status", "gap", "feed_outage"),
        ("heartbeat_status", "conflicting", "conflicting_evidence"),
        ("halt_status", "active", "expected_halt"),
        ("session_status", "closed", "closed_session"),
        ("bar_state", "present", "present"),
    ]:
        page.get_by_label(field).select_option(value)
        assert page.inner_text("#classification") == expected
    click(page, "Reset")
    assert page.inner_text("#classification") == "bar_builder_error"
    assert page.input_value("#halt_status") == "inactive"


def test_free_mode_starts_from_an_absent_bar_and_the_rest_of_the_slot(page):
    page.set_viewport_size(PHONE)
    for scenario, expected in [
        ("Canonical", "bar_builder_error"),
        ("Unknowns", "inactive"),
        ("Conflicts", "conflicting_evidence"),
    ]:
        click(page, scenario, "Free mode")
        assert page.input_value("#bar_state") == "absent"
        assert texts(page, "#readout .class, #classification") == [expected, expected]


@pytest.mark.parametrize("activity", ["unknown", "conflicting", "no_trades", "trades"])
def test_why_not_guess_names_independence_as_the_cause(page, activity):
    page.set_viewport_size(PHONE)
    click(page, "Free mode")
    choose(page, activity_status=activity, activity_independent="false")
    assert "not independent of the bars" in page.inner_text("#doubt")
    assert texts(page, "#alternatives .condition, #alternatives .class") == [
        "if activity_independent is true and activity is no_trades",
        "inactive",
        "if activity_independent is true and activity is trades",
        "bar_builder_error",
    ]
    choose(page, activity_status="unknown", activity_independent="true")
    assert "not independent" not in page.inner_text("#doubt")


def test_an_alternative_that_is_still_in_doubt_says_why(page):
    click(page, "Free mode")
    choose(page, halt_status="unknown", activity_independent="false")
    assert texts(page, "#alternatives .class") == ["unknown", "expected_halt"]
    assert "Activity evidence is not independent" in texts(page, ".then")[0]
    choose(page, heartbeat_status="conflicting")
    assert texts(page, ".then") == [
        "Another doubt remains. Sources disagree on whether the feed was healthy.",
        "Keep the absence and the halt's lineage.",
    ]


def test_the_keyboard_reaches_and_works_the_controls(page):
    def focused():
        return page.evaluate("document.activeElement.id || document.activeElement.textContent")

    press(page, "Tab", "Tab", "Tab", "Enter", "ArrowRight", "ArrowRight", "ArrowLeft")
    assert (focused(), shown(page)) == ("Unknowns", ("14:05", "unknown"))
    press(page, "Tab", "Tab", "Tab", "Space")
    assert (focused(), shown(page)) == ("Back", ("14:00", "unknown"))
    press(page, "Tab", "Tab", "Enter")
    page.clock.run_for(PLAY_INTERVAL_MS)
    press(page, "Tab", "Enter")
    page.clock.run_for(PLAY_INTERVAL_MS)
    assert (focused(), shown(page)) == ("Pause", ("14:05", "unknown"))
    press(page, *["Shift+Tab"] * 4, "Enter", *["Tab"] * 7, "ArrowUp")
    assert (focused(), page.inner_text("#classification")) == ("session_status", "closed_session")


@pytest.mark.parametrize("options", [{"java_script_enabled": False}, {"reduced_motion": "reduce"}])
def test_the_static_ladder_stands_in(open_page, lab_file, options):
    page = open_page(lab_file, **options)
    assert not page.is_visible("#interactive")
    assert texts(page, "#static-ladder .class") == [rung.classification for rung in LADDER]
    assert texts(page, "#static-slots .class") == [s["expected_classification"] for s in FIXTURE]
    assert texts(page, "button") == (["Interactive lab"] if "reduced_motion" in options else [])


def test_the_lab_can_be_chosen_under_reduced_motion_and_does_not_animate(page):
    page.emulate_media(reduced_motion="reduce")
    page.wait_for_selector("#static")
    click(page, "Interactive lab", "Step")
    assert shown(page) == ("13:35", "closed_session")
    assert not page.is_visible("#static")
    durations = "rows => [...new Set(rows.map((row) => getComputedStyle(row).transitionDuration))]"
    assert page.locator(".ladder li").evaluate_all(durations) == ["0s"]


@pytest.mark.parametrize("screen", [PHONE, SMALL_PHONE, PHONE_ON_ITS_SIDE], ids=str)
def test_the_lit_rung_stays_in_sight_while_step_stays_under_the_finger(page, screen):
    page.set_viewport_size(screen)
    step = page.locator("[data-action=step]").bounding_box()
    for scenario in ("canonical", "unknowns", "conflicts"):
        page.eval_on_selector(f"[data-scenario={scenario}]", "(button) => button.click()")
        for slot in (slot for slot in FIXTURE if slot["scenario"] == scenario):
            assert texts(page, "#readout p") == [
                f"{slot['start'][11:16]} UTC · {slot['title']}",
                slot["expected_classification"],
            ]
            assert in_sight(page, LIT_RUNG), slot["title"]
            page.mouse.click(step["x"] + 10, step["y"] + 10)


def test_play_and_reset_follow_the_lit_rung_on_a_phone(page):
    page.set_viewport_size(PHONE)
    click(page, "Play")
    for _ in range(5):
        page.clock.run_for(PLAY_INTERVAL_MS)
        assert in_sight(page, LIT_RUNG)
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    assert in_sight(page, "footer")
    click(page, "Reset")
    assert in_sight(page, LIT_RUNG)


@pytest.mark.parametrize("screen", [PHONE, PHONE_ON_ITS_SIDE, DESKTOP], ids=str)
def test_no_menu_moves_when_one_is_changed(page, screen):
    page.set_viewport_size(screen)
    click(page, "Free mode")
    # The longest verdict, scrolled far down, leaves the page the most room to shrink.
    choose(page, heartbeat_status="unknown", sequence_status="unknown")
    page.eval_on_selector("#activity_status", "(menu) => menu.scrollIntoView()")
    places = "(menus) => menus.map((menu) => menu.getBoundingClientRect().toJSON())"
    before = page.eval_on_selector_all("select", places)
    changes = [(field, value) for field, values in STATUS_FIELDS.items() for value in values]
    random.Random(0).shuffle(changes)
    descent = {"session_status": "open", "halt_status": "inactive", "bar_state": "absent"}
    for field, value in [*changes, *descent.items()]:
        choose(page, **{field: value})
        assert page.eval_on_selector_all("select", places) == before, (field, value)
    assert in_sight(page, "#classification" if screen == DESKTOP else "#readout")


def test_nothing_is_clipped(page):
    for screen in (SMALL_PHONE, PHONE, PHONE_ON_ITS_SIDE, DESKTOP):
        page.set_viewport_size(screen)
        for view in each_view(page):
            assert page.evaluate(CLIPPED) == [], (screen, view)


@pytest.mark.parametrize(
    ("scheme", "ground"), [("light", "rgb(244, 246, 249)"), ("dark", "rgb(22, 27, 35)")]
)
def test_text_is_readable_in_each_theme(page, scheme, ground):
    page.emulate_media(color_scheme=scheme)
    page.add_style_tag(content="* { transition: none !important; }")
    assert style(page, "body", "backgroundColor") == ground
    for screen in (PHONE, DESKTOP):
        page.set_viewport_size(screen)
        for view in each_view(page):
            assert page.evaluate(HARD_TO_READ) == [], (screen, view)
    page.emulate_media(media="print")
    assert style(page, "body", "color") == "rgb(27, 35, 48)"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_states_show_in_forced_colours(page, scheme):
    page.set_viewport_size(PHONE)
    page.emulate_media(forced_colors="active", color_scheme=scheme)
    for on, off, cue in [
        ("[data-scenario=canonical]", "[data-scenario=free]", "backgroundColor"),
        ("[data-slot='0']", "[data-slot='1']", "backgroundColor"),
        ("[data-action=step]", "[data-action=back]", "borderStyle"),
        ("[data-layer=bar] h3", "[data-layer=session] h3", "color"),
        (LIT_RUNG, ".rungs [aria-current=false]", "outlineStyle"),
    ]:
        assert style(page, on, cue) != style(page, off, cue), on
    assert style(page, "#classification", "backgroundColor", "::before") == "rgb(0, 158, 115)"
    click(page, "Free mode")
    assert style(page, "[data-outcome=decides]", "outlineStyle") == "solid"


def test_markup_in_a_slot_stays_text(open_page, tmp_path, monkeypatch):
    markup = "</script><img src=x onerror=alert(1)>"
    states = tmp_path / "states.json"
    states.write_text(json.dumps([FIXTURE[0] | {"title": markup, "evidence_ids": [markup]}]))
    monkeypatch.setattr("gapbatch.views.lab.dataset", lambda name: states)
    page = open_page(write_lab(tmp_path / "lab.html"))
    assert texts(page, ".slots span, #evidence code") == [markup, markup]
    assert page.locator("img").count() == 0


def test_watching_a_page_notices_errors_and_requests(chromium, tmp_path):
    file = tmp_path / "noisy.html"
    file.write_text(
        "<img src=x.png><script>console.error('a'); alert('b'); throw Error('c')</script>"
    )
    page = chromium.new_page()
    problems = watch(page, file.as_uri())
    page.goto(file.as_uri())
    page.close()
    request = f"request: {(tmp_path / 'x.png').as_uri()}"
    assert {"console: a", "dialog: b", "exception: c", request} <= set(problems)


@pytest.mark.parametrize(("required", "outcome"), [("", pytest.skip), ("1", pytest.fail)])
def test_an_absent_tool_skips_unless_tools_are_required(monkeypatch, tmp_path, required, outcome):
    monkeypatch.setenv("GAPBATCH_REQUIRE_TOOLS", required)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception)) as raised:
        require_tool("chromium", "install it", tmp_path)
    assert raised.type is outcome.Exception
    assert raised.value.msg == "chromium is not installed: install it"

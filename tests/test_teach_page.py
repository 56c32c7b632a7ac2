"""The page, in Chromium."""

import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
import spacy
from commands import cli  # noqa: F401
from conftest import TEXTS
from playwright.sync_api import expect, sync_playwright
from teaching import on_disk, serving, start, untuned

from spacy_fewshot.data.records import Mark

CHROMIUM = shutil.which("chromium")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]
FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync"
expect.set_options(timeout=30_000)
# Where the mouse goes to start at some words, and to end after them.
EDGES = """(words) => {
  const box = document.getElementById("passage");
  const walker = document.createTreeWalker(box, NodeFilter.SHOW_TEXT), places = [];
  while (walker.nextNode())
    for (let i = 0; i < walker.currentNode.length; i++) places.push([walker.currentNode, i]);
  places.push([walker.currentNode, walker.currentNode.length]);
  const start = box.textContent.indexOf(words), [node, last] = places[start + words.length - 1];
  return [places[start], [node, last + 1]].map((place) => {
    const range = new Range();
    range.setStart(...place);
    const { x, y, height } = range.getClientRects()[0];
    return [x, y + height / 2];
  });
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS.split())


@pytest.fixture
def visit(browser):
    """Opens a tab. No tab may meet an error, or ask for anything but the page's own files."""
    context, faults = browser.new_context(), []

    def open_tab(address):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda x: x.url.startswith(address) or faults.append(x.url))
        page.goto(address)
        return settled(page)

    yield open_tab
    context.close()
    assert not faults


@pytest.fixture
def serve(tmp_path):
    """With a threshold of 1 there are no guesses, so a test does not hang on the model's scores."""
    with ExitStack() as stack:

        def run(texts, labels=(), nlp=None):
            if nlp is None:
                nlp = untuned()
                nlp.get_pipe("prompt_protonet").threshold = 1
            session = start(nlp, tmp_path, texts, labels)
            return stack.enter_context(serving(session)), session

        yield run


def settled(page):
    expect(page.locator("#card")).to_have_attribute("aria-busy", "false")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settled(page)


def enter(page, key, text):
    press(page, key)
    page.keyboard.type(text)
    press(page, "Enter")


def drag(page, words):
    page.bring_to_front()
    first, last = page.evaluate(EDGES, words)
    page.mouse.move(*first)
    page.mouse.down()
    page.mouse.move(*last, steps=2)
    page.mouse.up()


def passage(page):
    return page.locator("#passage").text_content()


def marks(page):
    return page.locator("#passage mark")


def test_from_label_names_to_a_saved_pipeline(serve, visit, tmp_path):
    page = visit(serve([TEXTS[0]], nlp=untuned())[0])
    page.keyboard.type("drug, symptom")
    press(page, "Enter")
    drug = page.locator("#passage mark[data-label=drug]")
    expect(drug).to_have_text("metformin")
    box = drug.bounding_box()
    page.mouse.click(box["x"] + box["width"] - 12, box["y"] + box["height"] / 2)  # on its tag
    expect(page.locator("#why .scores li").first).to_contain_text("drug")
    press(page, "Enter")
    assert ("metformin", "drug") in on_disk(tmp_path)[TEXTS[0]]
    expect(page.locator("#progress li").first).to_contain_text("1 of the last 1")
    page.locator("#try").fill("He takes metformin.")
    expect(page.locator("#tried mark")).to_have_text("metformin")
    page.get_by_role("button", name="Save pipeline").click()
    expect(page.locator("#notice")).to_contain_text("Saved the pipeline")
    assert "metformin" in [x.text for x in spacy.load(tmp_path / "model")(TEXTS[0]).ents]


def test_selections_land_on_exact_characters(serve, visit, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    wanted = {
        "👩‍🔬 and 🇳🇴 met 𝒜da in Oslo 🎉 today": ["🇳🇴", "𝒜da", "Oslo 🎉"],
        "سافر أحمد إلى مدينة القاهرة في 2019 بالقطار": ["أحمد", "مدينة القاهرة"],
        "He wrote שלום עולם on the door": ["wrote", "door"],
        "Ship to:\r\n😀 12 High\r\nStreet, then\nLeeds": ["12 High\r\nStreet", "Leeds"],
        "明天我们去北京大学参观": ["北京大学"],
        f"{markup} & </div> stays text": ["stays"],
    }
    page = visit(serve(wanted, ["<b>x"])[0])
    for _ in wanted:
        for words in wanted[passage(page)]:
            drag(page, words)
        press(page, "Enter")
    assert on_disk(tmp_path) == {x: [(w, "<b>x") for w in wanted[x]] for x in wanted}
    expect(page.locator("#answers li")).to_have_count(len(wanted))
    assert not page.locator("img, b").count()


def test_mouse_and_keys_edit_marks(serve, visit, tmp_path):
    text = "The old harbour master met us in Bergen"
    page = visit(serve([text], ["role", "city"])[0])
    drag(page, "rbour mas")
    expect(marks(page)).to_have_text(["harbour master"])
    marks(page).click()
    expect(marks(page)).to_have_count(0)
    press(page, "ArrowRight", "ArrowRight", "Shift+ArrowRight", "2")
    expect(marks(page)).to_have_text(["old harbour"])
    press(page, "ArrowDown", "Shift+ArrowRight", "1", "Escape", "ArrowLeft", "Space")
    press(page, "ArrowUp", "2", "Enter")
    assert on_disk(tmp_path) == {text: [("old harbour master", "role"), ("Bergen", "city")]}
    press(page, "u", "ArrowDown", "Delete")
    assert not on_disk(tmp_path)
    page.reload()
    expect(marks(settled(page))).to_have_text(["Bergen"])


def test_search_skip_reopen_and_rename(serve, visit, tmp_path):
    rare = "One crate held a zebra"
    address, session = serve([rare, *(f"Crate {i} was empty" for i in range(30))], ["animal"])
    page = visit(address)
    enter(page, "/", "ZEBRA")
    assert passage(page) == rare
    press(page, "s")
    expect(page.locator("#notice")).to_contain_text("No unanswered passage")
    assert passage(page) != rare
    press(page, "u")
    drag(page, "zebra")
    press(page, "Enter")
    page.get_by_role("button", name="Rename").click()
    page.keyboard.type("beast")
    press(page, "Enter")
    enter(page, "l", "box")
    press(page, "a")
    assert session.notes.aim == "box"
    enter(page, "/", "giraffe")
    expect(page.locator("#answers li")).to_have_count(0)
    enter(page, "/", "zebra")
    page.locator("#answers .unchecked").click()
    drag(settled(page), "crate")
    press(page, "Enter")
    assert on_disk(tmp_path) == {rare: [("crate", "box"), ("zebra", "beast")]}
    assert session.file.answers[rare].checked is None


def test_two_tabs_lose_nothing(serve, visit, tmp_path):
    address, session = serve(["Ada met Bo", "Ada saw Bo", "Ada rang Bo"], ["name"])
    tabs = [visit(address), visit(address)]
    texts = [passage(tab) for tab in tabs]
    for tab in tabs:
        press(tab, "Enter")
    assert list(on_disk(tmp_path)) == texts
    for tab, name in zip(tabs, ["Ada", "Bo"], strict=True):
        tab.locator("#answers button", has_text=texts[0]).click()
        drag(settled(tab), name)
    for tab in tabs:
        press(tab, "Enter")
    expect(tabs[1].locator("#notice")).to_contain_text("Another tab")
    assert session.marks_of(texts[0]) == {Mark(0, 3, "name")}
    press(tabs[1], "Enter")
    assert on_disk(tmp_path)[texts[0]] == [("Ada", "name"), ("Bo", "name")]


def test_after_a_kill_it_goes_on_where_it_was(visit, cli, tmp_path):  # noqa: F811
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS), encoding="utf-8")
    command = [sys.executable, "-m", "spacy_fewshot", "teach", tmp_path, "--no-browser"]
    command += ["-o", tmp_path / "answers.jsonl"]

    @contextmanager
    def running(*options):
        with subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True) as process:
            try:
                yield visit(re.search(r"http\S+", process.stdout.readline())[0])
            finally:
                process.kill()

    with running("--label", "drug") as page:
        first = passage(page)
        press(page, "Enter")
        second = passage(page)
        assert "Another teach" in cli(*command[3:], fails=True)
    press(page, "Enter")
    expect(page.locator("#notice")).to_contain_text("has stopped")
    assert passage(page) == second and list(on_disk(tmp_path)) == [first]
    with running() as page:
        assert passage(page) == second
        expect(page.locator("#status")).to_contain_text(f"{len(TEXTS)} passages")
        press(page, "Enter")
    assert list(on_disk(tmp_path)) == [first, second]

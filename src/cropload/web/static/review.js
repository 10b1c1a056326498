// One photo at full size, to be corrected and checked.

import { address, call, get } from "./api.js";
import {
  ask,
  button,
  cells,
  counted,
  fill,
  h,
  link,
  notice,
  number,
  reopenPage,
  table,
  toast,
} from "./dom.js";
import { plainWords } from "./forms.js";
import { Marks } from "./marks.js";
import { wordsOf } from "./models.js";
import { noteVisit, reviewOrder } from "./photo-list.js";
import { Saver } from "./saver.js";
import { Tools } from "./tools.js";
import { STYLES, Viewer } from "./viewer.js";

const TOOLS = { add: "Add", remove: "Remove", resize: "Resize", clear: "Clear area" };
const SAVE_STATES = { saved: "Saved", saving: "Saving…", failed: "Not saved", conflict: "Not saved" };
const KEYS = [
  ["1, 2, 3, 4", "Choose a tool"],
  ["Arrows", "Move the cross; faster with Shift"],
  ["F, Shift+F", "Go to the next or the previous fruit"],
  ["Enter", "Use the tool at the cross. To clear an area, press it at two corners."],
  ["A, Delete", "Add or remove, whatever the tool"],
  ["S, L", "Make the fruit smaller or larger"],
  ["+, −, 0", "Zoom in, zoom out, show the whole photo"],
  ["H", "Show outlines, dots or no marks. Dots are clearest in a tight bunch."],
  ["Ctrl+Z, Ctrl+Y", "Undo, redo"],
  ["C", "Mark the photo as checked"],
  ["N, P", "Next or previous photo"],
];
let [lastTool, lastStyle] = ["add", 0];

export async function reviewPage(signal, set, name) {
  await Saver.settle();
  const photo = await get(["sets", set, "review"], { photo: name });
  const order =
    reviewOrder(set) ??
    (await get(["sets", set])).photos.filter((each) => each.status !== "failed").map((each) => each.name);
  const [place, words, query] = [order.indexOf(name), wordsOf(photo.model), { photo: name, key: photo.key }];
  const saver = new Saver(address(["sets", set, "review"], query), photo.key, photo.correction, showSaving);
  const { fruit, removed, cleared, checked } = saver.unsaved ?? photo.correction;
  const marks = new Marks({ fruit, removed, cleared, checked }, photo.size, () => {
    saver.save(marks.state);
    show();
  });
  const viewer = new Viewer(
    marks,
    photo.tile_px,
    (tile) => address(["sets", set, "tile"], { ...query, ...tile }),
    signal,
  );
  const [tally, saving, advice, banner] = [
    h("b.tally", { role: "status" }),
    h("span.saving"),
    h("span", { role: "status" }),
    h("div", { role: "alert" }),
  ];
  const tools = new Tools(viewer, marks, (text) => (advice.textContent = text));
  const toolButtons = Object.entries(TOOLS).map(([tool, text]) =>
    Object.assign(
      button(text, () => choose(tool)),
      { value: tool },
    ),
  );
  const [undo, redo] = [button("Undo", () => marks.undo()), button("Redo", () => marks.redo())];
  const check = button("", () => marks.change({ checked: !marks.state.checked }), "check");
  const style = button(
    "",
    () => {
      lastStyle = (lastStyle + 1) % STYLES.length;
      show();
    },
    "style",
  );
  const [previous, next] = [
    [-1, "Previous"],
    [1, "Next"],
  ].map(([step, text]) => {
    const other = place >= 0 && order[place + step];
    return Object.assign(
      button(text, () => (location.hash = link("count", set, other))),
      { disabled: !other },
    );
  });

  function show() {
    const { fruit, checked } = marks.state;
    tally.textContent = counted(fruit.length, words.fruit, words.fruits);
    [undo.disabled, redo.disabled] = [!marks.canUndo, !marks.canRedo];
    Object.assign(check, { ariaPressed: checked, textContent: checked ? "✓ Checked" : "Mark as checked" });
    viewer.style = style.textContent = STYLES[lastStyle];
    style.ariaLabel = style.title = `${viewer.style} are shown. Press to change that.`;
    for (const each of toolButtons) each.ariaPressed = each.value === tools.tool;
    advice.textContent = {
      add: `Click or tap each ${words.fruit} that was missed. Drag to move; scroll or pinch to zoom.`,
      remove: `Click or tap each mark that is not on ${words.fruits}. A right click removes with any tool.`,
      resize: `Drag from the middle of the ${words.fruit} to its rim.`,
      clear: "Drag a box around what should not count, such as the next row.",
    }[tools.tool];
    viewer.redraw();
  }

  function choose(tool) {
    tools.choose((lastTool = tool));
    show();
  }

  function showSaving(state, message) {
    if (signal.aborted)
      return message && toast(`Your changes to ${name} are not saved yet. ${message}`, "problem");
    Object.assign(saving, { textContent: SAVE_STATES[state], className: `saving ${state}` });
    const keepMine = async () => saver.overrule((await call("GET", saver.url)).correction.revision);
    const takeTheirs = () => {
      saver.giveWay();
      reopenPage();
    };
    fill(
      banner,
      state === "failed" &&
        notice(
          `${message} Your changes are kept in this browser, and are saved as soon as that is possible.`,
          "problem",
        ),
      state === "conflict" &&
        h(
          "p.notice.problem",
          `${message} Which version should stay? `,
          button("The other one", takeTheirs),
          " ",
          button("This one", keepMine),
        ),
    );
  }

  async function startOver() {
    if (
      await ask(
        "Start over?",
        h("p", `This goes back to the ${number(photo.found.length)} that cropload found. You can undo it.`),
        "Start over",
      )
    ) {
      marks.change({ fruit: photo.found, removed: [], cleared: [], checked: false });
    }
  }

  function help() {
    const about = `Mark a photo as checked once every ${words.fruit} in it is right. It then stays as you left it, and Improve can learn from it.`;
    ask("Correcting a photo", [
      h("p", about),
      table(
        ["Key", "What it does"],
        KEYS.map(([keys, text]) => cells(h("kbd", keys), text)),
      ),
    ]);
  }

  function onKey(event) {
    const key = event.key.toLowerCase();
    if (
      event.altKey ||
      document.querySelector("dialog") ||
      (["enter", " "].includes(key) && event.target !== viewer.canvas)
    )
      return;
    const buttons =
      event.ctrlKey || event.metaKey
        ? { z: event.shiftKey ? redo : undo, y: redo }
        : { c: check, h: style, n: next, p: previous, "?": helper, ...[null, ...toolButtons] };
    if (buttons[key]) buttons[key].click();
    else if (event.ctrlKey || event.metaKey || !tools.press(event)) return;
    else viewer.canvas.focus();
    event.preventDefault();
  }

  const helper = button("Help", help);
  const zoomer = (text, label, action) =>
    h("button", { "aria-label": label, title: label, onclick: action }, text);
  addEventListener("keydown", onKey, { signal });
  noteVisit(set, name);
  viewer.canvas.dataset.focus = "";
  choose(lastTool);
  if (saver.unsaved) saver.send();
  return h(
    "div.review",
    h(
      "div.bar",
      h("div.title", h("a.back", { href: link("count", set) }, set), h("h1", name)),
      h("div.state", tally, saving),
      h(
        "div.group.steps",
        previous,
        h("small", place >= 0 && `${number(place + 1)} of ${number(order.length)}`),
        next,
      ),
      check,
    ),
    !checked && notice(plainWords(photo.line.note)),
    banner,
    h(
      "div.stage",
      viewer.canvas,
      h(
        "div.zoom",
        zoomer("+", "Zoom in", () => viewer.zoom(1.6)),
        zoomer("−", "Zoom out", () => viewer.zoom(1 / 1.6)),
        zoomer("Fit", "Show the whole photo", () => viewer.fit()),
      ),
    ),
    h(
      "div.bar",
      h("div.group.tools", { role: "group", "aria-label": "Tool" }, toolButtons),
      h("div.group", undo, redo, style, button("Start over", startOver), helper),
    ),
    h(
      "p.advice",
      advice,
      h(
        "span.legend",
        h("span.sure", "Found"),
        h("span.unsure", "Less sure"),
        h("span.own", "Yours"),
        h("span.gone", "Removed"),
      ),
    ),
  );
}

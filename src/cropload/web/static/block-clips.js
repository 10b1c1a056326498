// Which row each clip shows, and from which end. A line's clip may go on from the line above.

import { button, cells, h, table } from "./dom.js";
import { select } from "./forms.js";

const BEGINNINGS = {
  "": "Choose…",
  start: "At the row's start",
  end: "At the row's end",
  more: "It continues the clip above",
};

export class ClipTable {
  #lines = [];
  element = table(["Clip", "Filming began", "Row", "Side, if you film both", ""], []);

  constructor({ settings, clips }, discard) {
    this.discard = discard;
    this.element.classList.add("stacking");
    for (const pass of settings.pass)
      pass.clips.forEach((clip, index) => this.#add(clip, index ? { from: "more" } : pass));
    this.include(clips);
  }

  include(clips) {
    for (const clip of clips) if (!this.#lines.some((line) => line.clip === clip)) this.#add(clip, {});
    this.element.hidden = !this.#lines.length;
  }

  exclude(clip) {
    this.#lines.find((line) => line.clip === clip).element.remove();
    this.#lines = this.#lines.filter((line) => line.clip !== clip);
    this.include([]);
  }

  #add(clip, pass) {
    const name = clip.replace(/^clips\//, "");
    const row = h("input", { value: pass.row ?? "", placeholder: "Row", "aria-label": `Row of ${name}` });
    const side = h("input", {
      value: pass.side ?? "",
      placeholder: "Side, such as east",
      "aria-label": `Side of ${name}`,
    });
    const follow = () => (row.hidden = side.hidden = from.value === "more");
    const from = select(BEGINNINGS, pass.from ?? "", {
      onchange: follow,
      "aria-label": `Where ${name} began`,
    });
    const element = cells(
      h("b", name),
      from,
      row,
      side,
      Object.assign(
        button("Remove", () => this.discard(clip), "quiet"),
        { ariaLabel: `Remove ${name}` },
      ),
    );
    follow();
    this.#lines.push({ clip, name, row, side, from, element, pass });
    this.element.querySelector("tbody").append(element);
  }

  /** The passes of survey.toml. Lines that are not filled in yet are left out. */
  passes() {
    const passes = [];
    for (const { clip, row, side, from, pass } of this.#lines) {
      if (from.value === "more") passes.at(-1)?.clips.push(clip);
      else
        passes.push({
          ...pass,
          row: row.value.trim(),
          side: side.value.trim(),
          from: from.value,
          clips: [clip],
        });
    }
    return passes.filter((pass) => pass.row && pass.from);
  }

  requireComplete() {
    if (!this.#lines.length) throw new Error("Add a clip first.");
    const listed = this.passes().flatMap((pass) => pass.clips);
    const lacking = this.#lines.find((line) => !listed.includes(line.clip));
    if (lacking) throw new Error(`Say which row ${lacking.name} shows, and where filming began.`);
  }
}

// What the mouse, fingers and keys do to the photo.

import { MIDDLE_X, X, Y } from "./marks.js";

const [DRAG_FROM_PX, SLACK_PX, SIZE_STEP] = [6, 12, 1.08];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const minus = (a, b) => [a[0] - b[0], a[1] - b[1]];
const apart = (a, b) => Math.hypot(...minus(a, b));
const midway = (a, b) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];

export class Tools {
  /** "add", "remove", "resize" or "clear" */
  tool = "add";
  #pointers = new Map();
  #press = null;
  #corner = null; // the first of a box that is drawn by keys
  #cursor = null;

  constructor(viewer, marks, say) {
    Object.assign(this, { viewer, marks, say });
    const { canvas } = viewer;
    const placeOf = (event) =>
      minus(
        [event.clientX, event.clientY],
        [canvas.getBoundingClientRect().x, canvas.getBoundingClientRect().y],
      );
    canvas.onpointerdown = (event) => this.#down(event, placeOf(event));
    canvas.onpointermove = (event) => this.#move(event, placeOf(event));
    canvas.onpointerup = canvas.onpointercancel = (event) => this.#up(event, placeOf(event));
    canvas.onpointerleave = () => this.#hint({});
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onwheel = (event) => {
      event.preventDefault();
      viewer.zoom(
        Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : event.ctrlKey ? 0.01 : 0.002)),
        placeOf(event),
      );
    };
  }

  choose(tool) {
    [this.tool, this.#corner] = [tool, null];
    this.#hint({});
  }

  #hint(hint) {
    if (![hint, this.viewer.hint].some((each) => each.fruit || each.box || each.cursor)) return;
    this.viewer.hint = hint;
    this.viewer.redraw();
  }

  #fruitAt(point) {
    return this.marks.at(point, SLACK_PX / this.viewer.view.scale);
  }

  #apply(tool, point) {
    const fruit = this.#fruitAt(point);
    if (tool === "add") {
      if (!this.marks.add(point) && fruit) this.say("That one is marked already.");
    } else if (tool === "remove" && fruit) this.marks.remove(fruit);
    else
      this.say(
        {
          remove: "There is nothing to remove there.",
          resize: "Drag outwards or inwards, or press S or L.",
          clear: "Drag a box.",
        }[tool],
      );
  }

  #down(event, place) {
    this.viewer.canvas.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, place);
    const point = this.viewer.toPhoto(place);
    const tool = event.button === 2 ? "remove" : event.button === 1 ? "pan" : this.tool;
    // A second finger turns whatever the first began into a pinch.
    this.#press = this.#pointers.size > 1 ? null : { tool, place, point, fruit: this.#fruitAt(point) };
    this.#hint({});
  }

  #move(event, place) {
    const [last, press] = [this.#pointers.get(event.pointerId), this.#press];
    this.#cursor = this.viewer.toPhoto(place);
    if (!last)
      return this.#hint({ fruit: ["remove", "resize"].includes(this.tool) && this.#fruitAt(this.#cursor) });
    if (press && !(press.dragged ||= apart(place, press.place) > DRAG_FROM_PX)) return;
    const other = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
    this.#pointers.set(event.pointerId, place);
    if (other) {
      this.viewer.zoom(apart(place, other) / apart(last, other) || 1, midway(last, other));
      this.viewer.pan(minus(midway(place, other), midway(last, other)));
    } else if (press?.tool === "clear") this.#hint({ box: [press.point, this.#cursor] });
    else if (press?.tool === "resize" && press.fruit)
      this.#hint({ fruit: this.marks.resized(press.fruit, this.#reach(press.fruit, place)) });
    else this.viewer.pan(minus(place, last));
  }

  #up(event, place) {
    const press = this.#press;
    this.#pointers.delete(event.pointerId);
    this.#press = null;
    this.#hint({});
    if (!press || press.tool === "pan" || event.type === "pointercancel") return;
    if (!press.dragged) this.#apply(press.tool, press.point);
    else if (press.tool === "clear") this.marks.clear(press.point, this.viewer.toPhoto(place));
    else if (press.tool === "resize" && press.fruit)
      this.marks.resize(press.fruit, this.#reach(press.fruit, place));
  }

  #reach(fruit, place) {
    return apart(this.viewer.toPhoto(place), fruit[MIDDLE_X] == null ? fruit : fruit.slice(MIDDLE_X));
  }

  /** Acts at the cursor, which the mouse moves too. Returns whether the key was one of the photo's. */
  press({ key, shiftKey }) {
    const { viewer, marks } = this;
    let cursor = this.#cursor ?? viewer.toPhoto(viewer.middle);
    const fruit = this.#fruitAt(cursor);
    const resize = (factor) => fruit && marks.resize(fruit, marks.radius(fruit) * factor);
    const zoom = (factor) => viewer.zoom(factor, viewer.toScreen(cursor));
    const actions = {
      a: () => this.#apply("add", cursor),
      Delete: () => this.#apply("remove", cursor),
      s: () => resize(1 / SIZE_STEP),
      l: () => resize(SIZE_STEP),
      f: () => (cursor = this.#nextFruit(cursor, shiftKey ? -1 : 1)),
      Enter: () => (this.tool === "clear" ? this.#setCorner(cursor) : this.#apply(this.tool, cursor)),
      Escape: () => (this.#corner = null),
      "+": () => zoom(1.5),
      "-": () => zoom(1 / 1.5),
      0: () => viewer.fit(),
    };
    Object.assign(actions, { Backspace: actions.Delete, " ": actions.Enter, "=": actions["+"] });
    const step = (shiftKey ? 40 : 5) / viewer.view.scale;
    const move = () =>
      (cursor = cursor.map((value, axis) =>
        Math.min(Math.max(value + step * ARROWS[key][axis], 0), marks.size[axis] - 0.5),
      ));
    const action = ARROWS[key] ? move : actions[key.length > 1 ? key : key.toLowerCase()];
    if (!action) return false;
    action();
    if (cursor !== this.#cursor) viewer.reveal(cursor);
    this.#cursor = cursor;
    this.#hint({ cursor, fruit: this.#fruitAt(cursor), box: this.#corner && [this.#corner, cursor] });
    return true;
  }

  #setCorner(point) {
    if (this.#corner) this.marks.clear(this.#corner, point);
    else this.say("Move to the opposite corner, and press Enter again.");
    this.#corner = this.#corner ? null : point;
  }

  /** The fruit after or before a point, reading the photo like lines of text. */
  #nextFruit(point, way) {
    const [width, height] = this.marks.size;
    const rank = (place) => way * (Math.floor((12 * place[Y]) / height) * width + place[X]);
    const sorted = this.marks.state.fruit.toSorted((a, b) => rank(a) - rank(b));
    return (sorted.find((fruit) => rank(fruit) > rank(point)) ?? sorted[0] ?? point).slice(0, 2);
  }
}

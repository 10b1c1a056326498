// Draws a photo of any size from tiles, with its fruit outlined.

import { h } from "./dom.js";
import { MODEL, ORIGIN, SCORE, X, Y } from "./marks.js";

const COLOURS = {
  sure: "#ffffff",
  unsure: "#ffb020",
  own: "#22e0ff",
  removed: "#ff4fd8",
  shadow: "#000000a0",
};
export const STYLES = ["Outlines", "Dots", "No marks"];
const [UNSURE_BELOW, MOST_TILES, CLOSEST] = [0.45, 40, 12];
const [QUICK_FRUIT, SETTLE_MS] = [400, 90];

export class Viewer {
  canvas = h("canvas", {
    tabIndex: 0,
    role: "application",
    "aria-label": "The photo. Press ? for its keys.",
  });
  /** A photo's point p is shown at p * scale + shift, in the canvas's CSS pixels. */
  view = { scale: 1, shift: [0, 0] };
  /** What a tool is doing: a `cursor` point, a `fruit` to stress, a `box` of two corners. */
  hint = {};
  style = STYLES[0];
  #tiles = new Map();
  #layer = { canvas: h("canvas") };
  #frame = 0;
  #settling = 0;

  constructor(marks, tilePx, tileAddress, signal) {
    Object.assign(this, { marks, size: marks.size, tilePx, tileAddress });
    this.coarsest = Math.max(0, Math.ceil(Math.log2(Math.max(...this.size) / tilePx)));
    const sizes = new ResizeObserver(() => this.#resize());
    sizes.observe(this.canvas);
    signal.addEventListener("abort", () => sizes.disconnect());
  }

  #resize() {
    const wasWhole = !this.screen || this.view.scale <= this.#wholeScale;
    this.screen = [this.canvas.clientWidth, this.canvas.clientHeight];
    for (const canvas of [this.canvas, this.#layer.canvas]) {
      [canvas.width, canvas.height] = this.screen.map((side) =>
        Math.max(1, Math.round(side * devicePixelRatio)),
      );
    }
    this.#layer.state = null;
    if (wasWhole) this.fit();
    this.#draw();
  }

  get #wholeScale() {
    return Math.min(this.screen[0] / this.size[0], this.screen[1] / this.size[1]);
  }

  get middle() {
    return this.screen.map((side) => side / 2);
  }

  toPhoto(place) {
    return place.map((value, axis) => (value - this.view.shift[axis]) / this.view.scale);
  }

  toScreen(point) {
    return point.map((value, axis) => value * this.view.scale + this.view.shift[axis]);
  }

  fit() {
    this.#setView(this.#wholeScale, [0, 0]);
  }

  pan(by) {
    this.#setView(
      this.view.scale,
      this.view.shift.map((value, axis) => value + by[axis]),
    );
  }

  zoom(factor, place = this.middle) {
    const scale = Math.max(Math.min(this.view.scale * factor, CLOSEST), this.#wholeScale);
    this.#setView(
      scale,
      this.toPhoto(place).map((value, axis) => place[axis] - value * scale),
    );
  }

  /** Pans just enough to bring a point well inside the screen. */
  reveal(point) {
    this.pan(
      this.toScreen(point).map(
        (value, axis) => Math.min(Math.max(value, 60), this.screen[axis] - 60) - value,
      ),
    );
  }

  #setView(scale, wanted) {
    const shift = wanted.map((value, axis) => {
      const spare = this.screen[axis] - this.size[axis] * scale;
      return spare >= 0 ? spare / 2 : Math.min(Math.max(value, spare), 0);
    });
    this.view = { scale, shift };
    this.redraw();
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    if (!this.screen) return;
    const pen = this.canvas.getContext("2d", { alpha: false });
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.fillStyle = "#23202a";
    pen.fillRect(0, 0, ...this.screen);
    const level = Math.min(
      Math.max(Math.floor(0.3 - Math.log2(this.view.scale * devicePixelRatio)), 0),
      this.coarsest,
    );
    const [whole, sharp] = [this.#tilesAt(this.coarsest), this.#tilesAt(level)];
    for (const { image, corner, step } of sharp.every((tile) => tile.image) ? sharp : [...whole, ...sharp]) {
      if (!image) continue;
      // Whole screen pixels, or hairlines show between the tiles.
      const snap = (point) =>
        this.toScreen(point).map((value) => Math.round(value * devicePixelRatio) / devicePixelRatio);
      const [[left, top], [right, bottom]] = [
        corner,
        [corner[0] + image.width * step, corner[1] + image.height * step],
      ].map(snap);
      pen.drawImage(image, left, top, right - left, bottom - top);
    }
    if (this.style !== "No marks") this.#drawLayer(pen);
    this.#drawHint(pen);
  }

  #tilesAt(level) {
    const [step, tiles] = [2 ** level, []];
    const span = this.tilePx * step;
    const [left, top] = this.toPhoto([0, 0]).map((value) => Math.max(Math.floor(value / span), 0));
    const [right, bottom] = this.toPhoto(this.screen).map(
      (value, axis) => Math.min(value, Math.floor(this.size[axis] / step) * step) / span,
    );
    for (let y = top; y < bottom; y++) {
      for (let x = left; x < right; x++)
        tiles.push(this.#tile(this.tileAddress({ level, x, y }), [x * span, y * span], step));
    }
    return tiles;
  }

  #tile(url, corner, step) {
    const tile = this.#tiles.get(url) ?? this.#load(url, { corner, step });
    this.#tiles.delete(url); // a Map keeps its order, so the first is the least recently used
    this.#tiles.set(url, tile);
    if (this.#tiles.size > MOST_TILES) this.#tiles.delete(this.#tiles.keys().next().value);
    return tile;
  }

  #load(url, tile) {
    fetch(url)
      .then((response) => response.blob())
      .then(createImageBitmap)
      .then(
        (image) => (tile.image = image),
        () => new Promise((later) => setTimeout(later, 2000)).then(() => this.#tiles.delete(url)),
      )
      .then(() => this.canvas.isConnected && this.redraw());
    return tile;
  }

  /** Thousands of outlines are too slow for every frame, so while the view moves their last picture is stretched. */
  #drawLayer(pen) {
    const layer = this.#layer;
    if (
      layer.state !== this.marks.state ||
      layer.style !== this.style ||
      (layer.view !== this.view && this.#fruitInView().length < QUICK_FRUIT)
    )
      this.#paintLayer();
    clearTimeout(this.#settling);
    if (layer.view !== this.view) {
      this.#settling = setTimeout(() => {
        layer.state = null;
        this.redraw();
      }, SETTLE_MS);
    }
    const factor = this.view.scale / layer.view.scale;
    const corner = this.view.shift.map((value, axis) => value - factor * layer.view.shift[axis]);
    pen.imageSmoothingEnabled = false;
    pen.drawImage(layer.canvas, ...corner, ...this.screen.map((side) => side * factor));
    pen.imageSmoothingEnabled = true;
  }

  #fruitInView() {
    const [[left, top], [right, bottom]] = [[0, 0], this.screen].map((place) => this.toPhoto(place));
    return this.marks.state.fruit.filter((fruit) => {
      const reach = 2 * this.marks.radius(fruit);
      return (
        fruit[X] > left - reach &&
        fruit[X] < right + reach &&
        fruit[Y] > top - reach &&
        fruit[Y] < bottom + reach
      );
    });
  }

  #paintLayer() {
    const { state } = Object.assign(this.#layer, {
      state: this.marks.state,
      view: this.view,
      style: this.style,
    });
    const pen = this.#layer.canvas.getContext("2d");
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, ...this.screen);
    for (const fruit of this.#fruitInView()) {
      const isUnsure = fruit[SCORE] < UNSURE_BELOW && !state.checked;
      this.#outline(
        pen,
        fruit,
        fruit[ORIGIN] !== MODEL ? COLOURS.own : isUnsure ? COLOURS.unsure : COLOURS.sure,
        1.4,
      );
    }
    for (const fruit of state.removed)
      this.#cross(pen, fruit, COLOURS.removed, [
        [4, 4],
        [4, -4],
      ]);
    for (const box of state.cleared) this.#box(pen, [box.slice(0, 2), box.slice(2)], COLOURS.removed);
  }

  #drawHint(pen) {
    const { cursor, fruit, box } = this.hint;
    if (fruit) this.#outline(pen, fruit, COLOURS.own, 3);
    if (box) this.#box(pen, box, COLOURS.own);
    if (cursor)
      this.#cross(pen, cursor, COLOURS.own, [
        [12, 0],
        [0, 12],
      ]);
  }

  #outline(pen, fruit, colour, weight) {
    const [middleX, middleY, length, width, angle] = this.marks.outline(fruit);
    const [[left, top], half] = [this.toScreen([middleX, middleY]), this.view.scale / 2];
    const isTiny = length * half < 6; // an outline would hide it
    if (isTiny || (this.style === "Dots" && fruit !== this.hint.fruit)) {
      const [[x, y], reach] = [this.toScreen(fruit.slice(0, 2)), isTiny ? weight : 2.5];
      pen.fillStyle = COLOURS.shadow;
      pen.fillRect(x - reach - 1, y - reach - 1, 2 * reach + 2, 2 * reach + 2);
      pen.fillStyle = colour;
      return pen.fillRect(x - reach, y - reach, 2 * reach, 2 * reach);
    }
    pen.beginPath();
    pen.ellipse(left, top, length * half, width * half, angle, 0, 2 * Math.PI);
    stroke(pen, colour, weight);
  }

  #cross(pen, point, colour, arms) {
    const [x, y] = this.toScreen(point.slice(0, 2));
    pen.beginPath();
    for (const [across, down] of arms) {
      pen.moveTo(x - across, y - down);
      pen.lineTo(x + across, y + down);
    }
    stroke(pen, colour, 2);
  }

  #box(pen, corners, colour) {
    const [[left, top], [right, bottom]] = corners.map((corner) => this.toScreen(corner));
    pen.beginPath();
    pen.rect(left, top, right - left, bottom - top);
    stroke(pen, colour, 1.5);
  }
}

/** A line with a dark edge, which shows on any background. */
function stroke(pen, colour, weight) {
  for (const [strokeStyle, lineWidth] of [
    [COLOURS.shadow, weight + 1.6],
    [colour, weight],
  ]) {
    Object.assign(pen, { strokeStyle, lineWidth }).stroke();
  }
}

// One photo's fruit under correction, with undo. A fruit is a row of `Marks` in jobs/corrections.py.

export const [X, Y, SCORE, MIDDLE_X, MIDDLE_Y, LENGTH, WIDTH, ANGLE, VISIBLE, BUNCH, ORIGIN] =
  Array(11).keys();
export const [MODEL, ADDED, SIZED] = [0, 1, 2];
const [MOST_UNDOS, SMALLEST_RADIUS] = [500, 1.5];

const apart = (fruit, [x, y]) => Math.hypot(fruit[X] - x, fruit[Y] - y);

export class Marks {
  #past = [];
  #future = [];

  /** `state` has fruit, removed, cleared and checked. Neither it nor a fruit is ever changed in place. */
  constructor(state, size, onChange) {
    Object.assign(this, { state, size, onChange });
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  change(changes) {
    this.#past = [...this.#past.slice(-MOST_UNDOS), this.state];
    this.#future = [];
    this.state = { ...this.state, ...changes };
    this.onChange();
  }

  undo() {
    this.#step(this.#past, this.#future);
  }

  redo() {
    this.#step(this.#future, this.#past);
  }

  #step(from, to) {
    if (!from.length) return;
    to.push(this.state);
    this.state = from.pop();
    this.onChange();
  }

  /** Fruit with no outline gets a small circle, so that it can be seen and hit. */
  outline(fruit) {
    const side = Math.max(...this.size) / 80;
    return fruit[LENGTH] ? fruit.slice(MIDDLE_X, VISIBLE) : [fruit[X], fruit[Y], side, side, 0];
  }

  radius(fruit) {
    return fruit?.[LENGTH] ? Math.sqrt(fruit[LENGTH] * fruit[WIDTH]) / 2 : Math.max(...this.size) / 160;
  }

  nearest(point) {
    let [best, least] = [undefined, Infinity];
    for (const fruit of this.state.fruit) {
      const squared = (fruit[X] - point[0]) ** 2 + (fruit[Y] - point[1]) ** 2;
      if (squared < least) [best, least] = [fruit, squared];
    }
    return best;
  }

  /** The fruit under a point. `slack` allows for a blunt finger. */
  at(point, slack) {
    const fruit = this.nearest(point);
    return fruit && apart(fruit, point) <= Math.max(this.radius(fruit), slack) ? fruit : undefined;
  }

  /** Returns false if the point is off the photo, or on the middle of a fruit that is marked already. */
  add(point) {
    const neighbour = this.nearest(point);
    const radius = this.radius(neighbour);
    const distance = neighbour ? apart(neighbour, point) : Infinity;
    if (distance < 0.3 * radius || point.some((value, axis) => value < 0 || value >= this.size[axis]))
      return false;
    const bunch = distance < 4 * radius ? neighbour[BUNCH] : -1;
    const fruit = [...point, 1, ...point, 2 * radius, 2 * radius, 0, null, bunch, ADDED];
    const removed = this.state.removed.filter((gone) => apart(gone, point) > 0.5 * radius);
    this.change({ fruit: [...this.state.fruit, fruit], removed });
    return true;
  }

  remove(fruit) {
    const removed = fruit[ORIGIN] === ADDED ? this.state.removed : [...this.state.removed, fruit];
    this.change({ fruit: this.state.fruit.filter((other) => other !== fruit), removed });
  }

  /** The fruit as it would be with another radius, in the same shape. */
  resized(fruit, radius) {
    const [x, y, length, width, angle] = this.outline(fruit);
    const factor = Math.max(radius, SMALLEST_RADIUS) / this.radius(fruit);
    return [
      fruit[X],
      fruit[Y],
      1,
      x,
      y,
      length * factor,
      width * factor,
      angle,
      fruit[VISIBLE],
      fruit[BUNCH],
      SIZED,
    ];
  }

  resize(fruit, radius) {
    this.change({
      fruit: this.state.fruit.map((other) => (other === fruit ? this.resized(fruit, radius) : other)),
    });
  }

  clear([x1, y1], [x2, y2]) {
    const box = [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
    const outside = (fruit) =>
      fruit[X] < box[0] || fruit[Y] < box[1] || fruit[X] > box[2] || fruit[Y] > box[3];
    this.change({ fruit: this.state.fruit.filter(outside), cleared: [...this.state.cleared, box] });
  }
}

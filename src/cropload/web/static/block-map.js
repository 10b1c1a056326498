// The block as a cell for each plant, row under row. One canvas, since a block may have many thousands.

import { h, number } from "./dom.js";

// The reports' colours, from light for little to dark for much.
const RAMP = [
  [253, 231, 37],
  [94, 201, 98],
  [33, 145, 140],
  [59, 82, 139],
  [68, 1, 84],
];
const [LABEL_PX, NOT_MEASURED] = [44, "#d8d4dc"];
const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function colour(share) {
  const place = clamp(share, 0, 1) * (RAMP.length - 1);
  const [low, high] = [RAMP[Math.floor(place)], RAMP[Math.ceil(place)]];
  return `rgb(${low.map((value, channel) => value + (place % 1) * (high[channel] - value))})`;
}

export function plantMap(plants, [column, unit], words, pick) {
  const rows = [...Map.groupBy(plants, (plant) => plant.row).values()];
  const values = plants
    .filter((plant) => plant.count != null)
    .map((plant) => plant[column])
    .sort((a, b) => a - b);
  const [least, most] = [0.02, 0.98].map((share) => values[Math.round(share * (values.length - 1))]);
  const length = Math.max(...rows.map((row) => row.at(-1).end_m));
  const rowPx = clamp(Math.floor(520 / rows.length), 3, 38);
  const canvas = h("canvas.map", {
    tabIndex: 0,
    role: "application",
    "aria-label": `Map of the block. Arrow keys choose a ${words.plant}, and Enter opens it.`,
  });
  const readout = h("span", { role: "status" });
  const xOf = (metres) => LABEL_PX + (metres / length) * (canvas.clientWidth - LABEL_PX - 2);
  const boxOf = (plant, row) => [
    xOf(plant.start_m),
    row * rowPx + 2,
    xOf(plant.end_m) - xOf(plant.start_m),
    rowPx,
  ];
  let chosen = null; // [row, place in it]

  function draw() {
    canvas.style.height = `${rows.length * rowPx + 4}px`;
    [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map(
      (side) => side * devicePixelRatio,
    );
    const pen = Object.assign(canvas.getContext("2d"), {
      font: "12px system-ui, sans-serif",
      textBaseline: "middle",
    });
    pen.scale(devicePixelRatio, devicePixelRatio);
    rows.forEach((row, index) => {
      pen.fillStyle = "#686272";
      if (index % Math.ceil(14 / rowPx) === 0)
        pen.fillText(`Row ${row[0].row}`, 0, (index + 0.5) * rowPx + 2, LABEL_PX - 4);
      for (const plant of row) {
        const [x, y, width, height] = boxOf(plant, index);
        pen.fillStyle =
          plant.count == null ? NOT_MEASURED : colour((plant[column] - least) / (most - least || 1));
        pen.fillRect(x, y, width - (width > 6), height - (height > 6 ? 3 : 0));
        if (plant.weighed_kg != null) dot(pen, x + width / 2, y + height / 2 - 1);
      }
    });
    if (chosen)
      Object.assign(pen, { strokeStyle: "#e0340b", lineWidth: 3 }).strokeRect(
        ...boxOf(rows[chosen[0]][chosen[1]], chosen[0]),
      );
  }

  function choose(row, place) {
    row = clamp(row, 0, rows.length - 1);
    chosen = [row, clamp(place, 0, rows[row].length - 1)];
    const plant = rows[row][chosen[1]];
    readout.textContent = `Row ${plant.row}, ${words.plant} ${plant.plant}`;
    draw();
    return plant;
  }

  canvas.onclick = ({ offsetX, offsetY }) => {
    const row = clamp(Math.floor((offsetY - 2) / rowPx), 0, rows.length - 1);
    pick(
      choose(
        row,
        rows[row].findLastIndex((plant) => xOf(plant.start_m) <= offsetX),
      ),
    );
  };
  canvas.onkeydown = (event) => {
    const step = STEPS[event.key];
    if (step) choose(...(chosen ? chosen.map((value, axis) => value + step[axis]) : [0, 0]));
    else if (event.key === "Enter" || event.key === " ") pick(choose(...(chosen ?? [0, 0])));
    else return;
    event.preventDefault();
  };
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(canvas);
  const digits = unit === "kg" ? 1 : 0;
  const scale = h("span", number(least, digits), h("i.ramp"), `${number(most, digits)} ${unit}`);
  return [
    canvas,
    h(
      "p.map-legend",
      scale,
      h("span", h("i.unmeasured"), "not measured"),
      h("span", "○ weighed"),
      h("span", "Rows start at the left"),
      readout,
    ),
  ];
}

function dot(pen, x, y) {
  pen.beginPath();
  pen.arc(x, y, 3.5, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: "#fff", strokeStyle: "#23202a", lineWidth: 1 }).fill();
  pen.stroke();
}

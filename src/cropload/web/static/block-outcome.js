// A survey's result: the totals, the map, and the frames behind a plant's number.

import { address, get } from "./api.js";
import { plantMap } from "./block-map.js";
import { capital, card, cells, counted, fill, h, leadCard, notice, number, table } from "./dom.js";
import { plainWords } from "./forms.js";

// These notes send the reader to files, for what this page has forms for.
const ABOUT_FILES = /survey\.toml|sample_plan\.csv/;

export function outcomeView(name, outcome, words) {
  const { columns, data } = outcome.plants;
  const plants = data.map((values) =>
    Object.fromEntries(columns.map((column, index) => [column, values[index]])),
  );
  const detail = h("div", { role: "status" });
  const file = (path, text) =>
    h(
      "a.button",
      {
        href: address(["blocks", name, "result"], { file: path }),
        target: path.endsWith(".html") ? "_blank" : null,
      },
      text,
    );
  let picked;

  async function pick(plant) {
    const heading = [
      h("h3", `Row ${plant.row}, ${words.plant} ${plant.plant}`),
      h("p", describe(plant, words)),
    ];
    picked = plant;
    fill(detail, heading, plant.count != null && h("p.muted", "Finding its frames…"));
    detail.scrollIntoView({ block: "nearest" });
    if (plant.count == null) return;
    const query = { row: plant.row, plant: plant.plant, revision: outcome.revision };
    const figure = ({ side, time_s, fruit }, index) => {
      const url = address(["blocks", name, "view"], { ...query, index });
      const caption = `${counted(fruit, words.fruit, words.fruits)} counted here, ${number(time_s, 1)} s into the walk${side && ` (${side})`}`;
      return h(
        "figure",
        h("a", { href: url, target: "_blank" }, h("img", { src: url, alt: caption })),
        h("figcaption", caption),
      );
    };
    const views = await get(["blocks", name, "views"], query).then(
      (found) => [
        h(
          "p.muted",
          `Each ${words.fruit} is ringed once, in the first frame that showed it. Click a frame to enlarge it.`,
        ),
        h("div.grid.views", found.map(figure)),
      ],
      (error) => notice(error.message, "problem"),
    );
    if (picked === plant) fill(detail, heading, views);
  }

  return [
    h("div.cards", cards(outcome, plants, words)),
    outcome.problems.map((text) => notice(plainWords(text), "problem")),
    outcome.notes.filter((text) => !ABOUT_FILES.test(text)).map((text) => notice(plainWords(text))),
    h("h2", outcome.total ? "Yield map" : "Map of counts"),
    h("p.muted", `Click a ${words.plant} to see the frames and ${words.fruits} behind its number.`),
    plantMap(plants, outcome.total ? ["yield_kg", "kg"] : ["count", words.fruits], words, pick),
    detail,
    outcome.refilm.length > 0 &&
      h(
        "details.panel",
        h("summary", `Not measured: ${counted(outcome.refilm.length, "stretch", "stretches")}`),
        refilmTable(outcome.refilm, words),
      ),
    h(
      "div.actions",
      file("report.html", "Open the report"),
      outcome.total && file("forecast/forecast.csv", "Forecast table"),
      outcome.thinning && file("thinning.csv", "Thinning table"),
      file("plants.csv", "Counts table"),
    ),
  ];
}

function cards({ total, thinning }, plants, words) {
  const seen = card(
    `${number(plants.filter((plant) => plant.count != null).length)} of ${number(plants.length)}`,
    `${words.plant}s counted`,
  );
  if (!total) return [leadCard("No forecast yet", `Enter the weights of some ${words.plant}s below.`), seen];
  const kg = (value) => number(value, total.yield_kg < 100 ? 1 : 0);
  return [
    leadCard(
      `${kg(total.yield_kg)} kg`,
      `at harvest; ${number(100 * total.confidence)}% likely between ${kg(total.low_kg)} and ${kg(total.high_kg)} kg`,
    ),
    card(`${number(total.yield_t_ha, 1)} t/ha`, `${number(total.yield_us_tons_acre, 1)} US tons per acre`),
    thinning &&
      card(
        `${kg(thinning.remove_kg)} kg`,
        "to remove for your target",
        thinning.remove_bunches > 0 && `about ${counted(thinning.remove_bunches, "bunch", "bunches")}`,
        thinning.remove_fruit > 0 && `about ${counted(thinning.remove_fruit, words.fruit, words.fruits)}`,
      ),
    seen,
  ];
}

function describe(plant, words) {
  const parts = [
    plant.count == null ? "Not measured" : `${counted(plant.count, words.fruit, words.fruits)} counted`,
    plant.weighed_kg != null && `You weighed ${number(plant.weighed_kg, 2)} kg`,
    plant.yield_kg != null &&
      `${plant.count == null ? "Estimated from the others" : "At harvest"}: ${number(plant.yield_kg, 1)} kg (${number(plant.low_kg, 1)} to ${number(plant.high_kg, 1)})`,
  ];
  return `${parts.filter(Boolean).join(". ")}.`;
}

function refilmTable(stretches, words) {
  const line = ({ row, side, first_plant, last_plant, reason }) =>
    cells(`${row} ${side}`, `${first_plant} to ${last_plant}`, capital(reason));
  return table(["Row", capital(`${words.plant}s`), "Why"], stretches.map(line));
}

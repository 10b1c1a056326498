// The weighed plants, the growth still to come, and the yield to thin to.

import { button, capital, cells, h, table } from "./dom.js";
import { choice, field, numberField, numberInput, select } from "./forms.js";

const KG_PER = { kg: 1, lb: 0.45359237 };

export class WeightTable {
  #lines = [];

  constructor(words) {
    this.words = words;
    this.unit = select({ kg: "Kilograms", lb: "Pounds" }, localStorage.getItem("weight unit") ?? "kg");
    this.unit.onchange = () => localStorage.setItem("weight unit", this.unit.value);
    this.table = table(
      ["Row", capital(words.plant), "Weight", words.in_bunches && "Bunches, if counted"],
      [],
    );
    const another = button(`Add another ${words.plant}`, () => this.#add({}).row.focus());
    const unit = field("The weights below are in", this.unit);
    this.element = h("div.weights", h("div.fields", unit), this.table, h("div.actions", another));
  }

  /** Lists the weighed plants and the planned ones, without touching what is typed already. */
  include(samples, plan) {
    const isEmpty = (line) => line.planned && !line.weight.value && !line.bunches.value;
    for (const line of this.#lines.filter(isEmpty)) line.element.remove();
    this.#lines = this.#lines.filter((line) => !isEmpty(line));
    for (const sample of [...samples, ...plan]) {
      if (
        !this.#lines.some(
          ({ row, plant }) => row.value.trim() === sample.row && plant.value.trim() === sample.plant,
        )
      )
        this.#add(sample);
    }
    const text = ({ row, plant }) => `${row.value} ${plant.value}`;
    this.#lines.sort((a, b) => text(a).localeCompare(text(b), "en", { numeric: true }));
    this.table.querySelector("tbody").append(...this.#lines.map((line) => line.element));
  }

  #add({ row = "", plant = "", weight_kg, bunches }) {
    const of = row ? `row ${row}, ${this.words.plant} ${plant}` : `the added ${this.words.plant}`;
    const shown = weight_kg == null ? null : Number((weight_kg / KG_PER[this.unit.value]).toPrecision(6));
    const line = {
      row: h("input", { value: row, "aria-label": "Row" }),
      plant: h("input", { value: plant, "aria-label": capital(this.words.plant) }),
      weight: numberInput(`Weight of ${of}`, shown),
      bunches: numberInput(`Bunches of ${of}`, bunches),
      planned: Boolean(row),
    };
    line.element = cells(
      row || line.row,
      plant || line.plant,
      line.weight,
      this.words.in_bunches && line.bunches,
    );
    this.table.querySelector("tbody").append(line.element);
    this.#lines.push(line);
    return line;
  }

  read() {
    const weighed = this.#lines.filter((line) => line.weight.read() != null);
    if (weighed.some(({ row, plant }) => !row.value.trim() || !plant.value.trim()))
      throw new Error(`Each weight needs its row and its ${this.words.plant}.`);
    if (weighed.some(({ weight }) => weight.read() < 0)) throw new Error("A weight cannot be below 0.");
    return weighed.map(({ row, plant, weight, bunches }) => ({
      row: row.value,
      plant: plant.value,
      weight_kg: weight.read() * KG_PER[this.unit.value],
      bunches: bunches.read(),
    }));
  }
}

/** A `choice` that also gives null for the keys of the options not chosen, which removes them. */
function exclusiveChoice(label, options, settings) {
  const keysOf = ({ fields, values }) => Object.keys({ ...fields, ...values });
  const chosen = Object.keys(options).find((name) => settings[keysOf(options[name]).at(-1)]) ?? "none";
  const element = choice(label, options, chosen);
  const [read, none] = [
    element.read,
    Object.values(options)
      .flatMap(keysOf)
      .map((key) => [key, null]),
  ];
  return Object.assign(element, { read: () => ({ ...Object.fromEntries(none), ...read() }) });
}

export function growthChoice(weights, { fruit, in_bunches }) {
  const hint = "If you want the thinning plan in numbers of fruit.";
  const optional = () =>
    !in_bunches && { berry_weight_g: numberField(`One ${fruit} now (g)`, weights.berry_weight_g, { hint }) };
  const needed = (label, key, hint) => numberField(label, weights[key], { needed: true, hint });
  const options = {
    none: { text: "Choose…" },
    ripe: { text: "It is ripe, and will not grow", fields: { ...optional() }, values: { at_harvest: true } },
    weights: {
      text: `I know the weight of one ${fruit}`,
      fields: {
        berry_weight_g: needed(`One ${fruit} now (g)`, "berry_weight_g", "Weigh many and divide."),
        harvest_berry_weight_g: needed(
          `One ${fruit} at harvest (g)`,
          "harvest_berry_weight_g",
          "From past seasons.",
        ),
      },
    },
    factor: {
      text: "I know how many times heavier it gets",
      fields: {
        ...optional(),
        growth_factor: needed("Growth factor", "growth_factor", "Weight at harvest over weight now."),
      },
    },
  };
  // survey.toml may spell these two in either way.
  options.none.values = { fruit_weight_g: null, harvest_fruit_weight_g: null };
  return exclusiveChoice("Growth until harvest", options, weights);
}

export function targetChoice(thinning) {
  const target = (key, text) => ({
    text: capital(text),
    fields: { [key]: numberField(`Target (${text})`, thinning[key], { needed: true }) },
  });
  const options = {
    none: { text: "No thinning plan" },
    metric: target("target_t_ha", "tonnes per hectare"),
    us: target("target_us_tons_acre", "US tons per acre"),
    plant: target("target_kg_per_plant", "kg per plant"),
    total: target("target_kg", "kg in all"),
  };
  return exclusiveChoice("Thin to a target", options, thinning);
}

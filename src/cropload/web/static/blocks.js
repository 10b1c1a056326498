// The surveyed blocks, and the fields that describe one.

import { address, call, get } from "./api.js";
import { counted, h, link } from "./dom.js";
import { METRES, field, form, numberField, readAll, submitButton } from "./forms.js";
import { cropField } from "./models.js";

/** `read` gives the keys of survey.toml by section. Rows from a file, or with names, are left as they are. */
export function layoutFields({ model, layout, camera }) {
  const spacing = (label, key, options) =>
    numberField(label, layout[key], { units: METRES, needed: true, ...options });
  const isPlain =
    !layout.rows_file &&
    !layout.plants_file &&
    !(layout.plants_per_row?.length > 1) &&
    (layout.rows ?? []).every((row, index) => row === `${index + 1}`);
  const grid = isPlain && {
    rows: numberField("Rows", layout.rows?.length, {
      needed: true,
      hint: "All of them, also those that you do not film.",
    }),
    plants_per_row: numberField("Plants in a row", layout.plants_per_row?.[0], { needed: true }),
    plant_spacing_m: spacing("Plant spacing (m)", "plant_spacing_m", { hint: "For feet, type 6 ft." }),
    row_spacing_m: spacing("Row spacing (m)", "row_spacing_m"),
  };
  const posts = spacing("Post spacing (m)", "post_spacing_m", {
    needed: false,
    hint: "If it is even. Posts keep fruit on the right plant.",
  });
  const [crop, scale] = [
    cropField(model),
    numberField("Millimetres per pixel", camera.mm_per_px, {
      hint: "Only if you know it, and there are no posts.",
    }),
  ];
  const element = h(
    "div.fields",
    crop,
    grid ? Object.values(grid) : h("p.help", "The rows are described in survey.toml."),
    posts,
    scale,
  );
  const read = () => ({
    "": { model: crop.read() },
    layout: readAll({ ...grid, post_spacing_m: posts }),
    camera: { mm_per_px: scale.read() },
  });
  return Object.assign(element, { read });
}

export async function blocksPage() {
  const blocks = await get(["blocks"]);
  const [name, layout] = [
    h("input", { placeholder: "North" }),
    layoutFields({ model: "grape", layout: {}, camera: {} }),
  ];
  async function create() {
    const made = await call("POST", address(["blocks"], { name: name.value }), { values: layout.read() });
    location.hash = link("survey", made.name);
  }
  const entry = (block) =>
    h(
      "a.entry",
      { href: link("survey", block.name) },
      h("b", block.name),
      h("span", counted(block.clips, "clip")),
    );
  return [
    h("h1", "Forecast a block's harvest"),
    h(
      "p.muted",
      "Film the rows, weigh about 20 plants that cropload picks, and get the harvest with its range, a map and how much to thin.",
    ),
    blocks.length > 0 && [h("h2", "Your blocks"), h("div.entries", blocks.map(entry))],
    h("h2", "A new block"),
    form(
      create,
      h("div.fields", field("Name", name)),
      layout,
      h("div.actions", submitButton("Set up the block")),
    ),
  ];
}

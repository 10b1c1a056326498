// What the server says of itself: its folder, its limits and its models.

import { get } from "./api.js";
import { capital, h } from "./dom.js";
import { field } from "./forms.js";

export const about = {};
const UNKNOWN = { fruit: "fruit", fruits: "fruit", plant: "plant" };
const FOR_RESEARCH = ["edge", "radial"];

export async function refreshAbout() {
  Object.assign(about, await get(["about"]));
}

const cardOf = (id) => about.models.find((model) => model.id === id);
export const wordsOf = (id) => cardOf(id)?.words ?? UNKNOWN;

export function modelName(id) {
  const model = cardOf(id);
  if (!model) return id;
  const crop = capital(model.crop);
  if (id === "grape-open") return `${crop}, for commercial use`;
  return model.name === model.crop ? crop : `${crop} (${model.name})`;
}

export function licenceOf(id) {
  const model = cardOf(id);
  if (!model) return "This model is missing. Choose another.";
  return model.commercial_use
    ? `Commercial use is allowed. Licence: ${model.licence}.`
    : "For research and other non-commercial use only.";
}

/** The picker of a crop, which is a choice of model. */
export function cropField(chosen) {
  const groupOf = (model) =>
    model.id.startsWith("models/")
      ? "Your models"
      : FOR_RESEARCH.includes(model.kind)
        ? "Published methods"
        : "Crops";
  const groups = ["Crops", "Your models", "Published methods"].map((label) => {
    const models = about.models.filter((model) => groupOf(model) === label);
    return (
      models.length > 0 &&
      h(
        "optgroup",
        { label },
        models.map(({ id }) => h("option", { value: id }, modelName(id))),
      )
    );
  });
  const licence = h("span", licenceOf(chosen));
  const picker = h(
    "select",
    { value: chosen, "aria-label": "Crop", onchange: () => (licence.textContent = licenceOf(picker.value)) },
    groups,
  );
  return Object.assign(field("Crop", picker, licence), { read: () => picker.value });
}

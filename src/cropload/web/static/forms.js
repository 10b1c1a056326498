// Form controls. Each `read` gives a control's value, or throws an error that says what to change.

import { capital, fill, h, notice } from "./dom.js";

export const METRES = { m: 1, cm: 0.01, ft: 0.3048, feet: 0.3048, in: 0.0254 };

export const field = (label, control, hint) =>
  h("label.field", h("span", label), control, hint && h("small", hint));

export function select(options, value, properties = {}) {
  const choices = Object.entries(options).map(([key, text]) => h("option", { value: key }, text));
  return h("select", { ...properties, value }, choices);
}

/** Text, since a browser's number box drops a decimal comma without a word. */
export function numberInput(label, value, { units = {}, needed = false } = {}) {
  const inputMode = Object.keys(units).length ? "text" : "decimal";
  const input = h("input", { inputMode, autocomplete: "off", value: value ?? "", "aria-label": label });
  input.read = () => {
    const fault = (text) => {
      input.setAttribute("aria-invalid", "true");
      return new Error(`${label}: ${text}`);
    };
    const text = input.value.trim().toLowerCase();
    input.removeAttribute("aria-invalid");
    if (!text && needed) throw fault("fill this in.");
    if (!text) return null;
    const [, digits, unit] = text.match(/^(-?\d*[.,]?\d+)\s*([a-z]*)$/) ?? [];
    if (!digits || (unit && !Object.hasOwn(units, unit)))
      throw fault(`“${input.value}” is not a plain number.`);
    if (/^[1-9]\d{0,2},\d{3}$/.test(digits))
      throw fault(`write ${digits.replace(",", "")} or ${digits.replace(",", ".")}.`);
    return Number((digits.replace(",", ".") * (units[unit] ?? 1)).toPrecision(10));
  };
  return input;
}

export function numberField(label, value, { hint, ...options } = {}) {
  const input = numberInput(label, value, options);
  return Object.assign(field(label, input, hint), { read: input.read });
}

/** A choice, each of whose options has its own fields. `read` gives the values of those shown. */
export function choice(label, options, chosen) {
  const texts = Object.fromEntries(Object.entries(options).map(([key, option]) => [key, option.text]));
  const shown = h("div.contents");
  const picker = select(texts, chosen, { onchange: show, "aria-label": label });
  function show() {
    const { fields = {}, help } = options[picker.value];
    fill(shown, Object.values(fields), help && h("p.help", help));
  }
  show();
  const read = () => ({ ...options[picker.value].values, ...readAll(options[picker.value].fields ?? {}) });
  return Object.assign(h("div.fields", field(label, picker), shown), { read });
}

export const readAll = (fields) =>
  Object.fromEntries(Object.entries(fields).map(([key, each]) => [key, each.read()]));

/** A form that shows whatever `submit` throws. */
export function form(submit, ...content) {
  const message = h("div", { role: "alert" });
  async function onsubmit(event) {
    event.preventDefault();
    fill(message);
    try {
      await submit(event);
    } catch (error) {
      fill(message, notice(plainWords(error.message), "problem"));
      message.scrollIntoView({ block: "nearest" });
    }
  }
  return h("form", { onsubmit, noValidate: true }, content, message);
}

export const submitButton = (text) => h("button.primary", { type: "submit" }, text);

const WORDS = {
  mm_per_px: "millimetres per pixel",
  distance_mm: "the distance",
  marker_mm: "the marker's size",
  focal_35mm: "the focal length",
  plants_per_row: "plants in a row",
  plant_spacing_m: "the plant spacing",
  row_spacing_m: "the row spacing",
  post_spacing_m: "the post spacing",
  bearing_deg: "the direction",
  harvest_berry_weight_g: "the weight at harvest",
  berry_weight_g: "the weight now",
  harvest_fruit_weight_g: "the weight at harvest",
  fruit_weight_g: "the weight of one fruit",
  per_spikelet: "fruitlets to keep",
  per_bunch: "fruit at harvest",
  growth_factor: "a growth factor",
  at_harvest: "“ripe”",
  bunch_weight_g: "a bunch's weight",
  target_t_ha: "the target",
  target_us_tons_acre: "the target",
};

/** The jobs' messages name options and keys, which are labelled boxes here. */
export function plainWords(message) {
  const worded = message
    .replace(/^survey\.toml: /, "")
    .replace(/ or --focal-px/, "")
    .replace(/\b(layout|camera|weights|thinning)(\.(?=[a-z]+[_:])|: )/g, "")
    .replace(/Input should/g, "it should")
    .replace(
      /(?:--)?\b([a-z]+(?:[-_][a-z0-9]+)+)\b(?!\.\w)/g,
      (whole, key) => WORDS[key.replaceAll("-", "_")] ?? whole,
    );
  return /^\S+\.\w+ /.test(worded) ? worded : capital(worded); // a file's name keeps its case
}

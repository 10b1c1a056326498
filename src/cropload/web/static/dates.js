// Where to cut a Medjool bunch, from one photo.

import { address, call, get } from "./api.js";
import { capital, fill, h, leadCard, notice, number } from "./dom.js";
import { choice, field, form, numberField, plainWords, select, submitButton } from "./forms.js";
import { about } from "./models.js";
import { simpleScales } from "./set-settings.js";
import { Activity, dropZone } from "./transfers.js";

const WHORLS = {
  "": "Choose…",
  top: "Top",
  middle: "Middle",
  bottom: "Bottom",
};
const PERIODS = { "": "Choose…", early: "Early", middle: "Middle", late: "Late" };
const INNER = { yes: "Cut it out", no: "Leave it" };

export async function datesPage(signal) {
  const { validation } = await get(["dates"]);
  const [whorl, period, inner] = [select(WHORLS, ""), select(PERIODS, ""), select(INNER, "yes")];
  const scale = choice("Scale", simpleScales({}), "marker_mm");
  const aims = {
    per_spikelet: {
      text: "Fruitlets on each outer spikelet",
      fields: { per_spikelet: numberField("Fruitlets to keep", 12, { needed: true }) },
    },
    per_bunch: {
      text: "Fruit on the bunch at harvest",
      fields: { per_bunch: numberField("Fruit at harvest", null, { needed: true }) },
    },
  };
  const [aim, activity, answer] = [
    choice("Aim", aims, "per_spikelet"),
    new Activity(signal),
    h("div", { role: "status" }),
  ];
  const chosen = h("p.muted");
  let photo;

  async function take(files) {
    const [added] = await activity.send(files.slice(0, 1), about.uploads.photo, (name) =>
      address(["dates", "photo"], { photo: name.split("/").pop() }),
    );
    if (!added) return;
    activity.say();
    fill(answer);
    chosen.textContent = `Photo: ${(photo = added.name)}`;
    if (whorl.value && period.value) questions.requestSubmit();
  }

  async function advise() {
    fill(answer);
    if (!photo) throw new Error("Add a photo of the bunch first.");
    if (!whorl.value || !period.value) throw new Error("Choose the bunch's whorl and the thinning period.");
    const given = {
      photo,
      whorl: whorl.value,
      period: period.value,
      remove_inner: inner.value === "yes",
      ...scale.read(),
      ...aim.read(),
    };
    chosen.textContent = `Measuring ${photo}…`;
    const advice = await call("POST", address(["dates", "cut"]), given).finally(
      () => (chosen.textContent = `Photo: ${photo}`),
    );
    fill(answer, adviceView(advice, validation));
    answer.scrollIntoView({ block: "start" });
  }

  const questions = form(
    advise,
    h("div.fields", field("Whorl", whorl), field("Thinning period", period), field("Inner cluster", inner)),
    scale,
    aim,
    h("div.actions", submitButton("Find the cut")),
  );
  questions.oninput = () => fill(answer); // it was the answer to another question
  return [
    h("h1", "Where to cut a date bunch"),
    h(
      "p.muted",
      "Photograph one Medjool bunch from the side, whole, with the marker beside its stalk. cropload measures it and draws the thinning cut.",
    ),
    dropZone("Drop a photo of the bunch here", about.uploads.photo, take, { several: false }),
    activity.element,
    chosen,
    questions,
    answer,
  ];
}

function adviceView({ status, note, headline, cut_cm, low_cm, high_cm, picture }, validation) {
  if (status === "failed") return notice(plainWords(note), "problem");
  return [
    h(
      "div.cards",
      cut_cm == null
        ? leadCard("No cut", capital(headline.replace("No cut: ", "")))
        : leadCard(
            `Cut at ${number(cut_cm, 1)} cm`,
            `90% likely between ${number(low_cm, 1)} and ${number(high_cm, 1)} cm`,
            "Measure from where the outer spikelets leave the stalk.",
          ),
    ),
    notice(plainWords(note)),
    notice(validation),
    picture &&
      h(
        "figure.cut",
        h("img", {
          src: address(["dates", "picture"], { name: picture }),
          alt: "The bunch, with the cut drawn on it",
        }),
      ),
  ];
}

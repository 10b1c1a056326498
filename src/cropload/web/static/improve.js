// Teaching the model from checked photos.

import { address, call, get } from "./api.js";
import { cells, counted, fill, h, link, notice, number, table } from "./dom.js";
import { field, form, select, submitButton } from "./forms.js";
import { licenceOf, modelName, refreshAbout, wordsOf } from "./models.js";
import { Activity } from "./transfers.js";

const MINUTES = {
  1: "1 minute: a quick try",
  5: "5 minutes",
  15: "15 minutes",
  60: "1 hour: for dozens of photos",
};

export async function improvePage(signal) {
  let state = await get(["improve"]);
  const [activity, outcome, choices] = [new Activity(signal), h("div"), h("div")];

  function show() {
    const isRunning = state.task?.state === "running";
    fill(outcome, state.last && !isRunning && outcomeOf(state.last));
    const none = h(
      "p.empty",
      "There is nothing to learn from yet. ",
      h("a", { href: link("count") }, "Count some photos"),
      `, then correct ${state.fewest} or more and mark them as checked.`,
    );
    fill(choices, !isRunning && (state.models.length ? state.models.map(offer) : none));
  }

  function offer({ id, sets, checked }) {
    const minutes = select(MINUTES, "5");
    const start = async () =>
      follow(await call("POST", address(["improve"], { model: id, minutes: minutes.value })));
    const links = sets.map((set, index) => [index > 0 && ", ", h("a", { href: link("count", set) }, set)]);
    return h(
      "section.panel",
      h("h3", modelName(id)),
      h("p", h("b", counted(checked, "checked photo")), ". Used for ", links, "."),
      checked < state.fewest
        ? notice(
            `Check ${counted(state.fewest - checked, "more photo")} to begin. Five or more that differ in light and variety work best.`,
          )
        : form(
            start,
            h("div.fields", field("Time to learn", minutes)),
            h(
              "div.actions",
              Object.assign(submitButton("Improve the model"), { disabled: !state.can_train }),
            ),
          ),
    );
  }

  async function follow(task) {
    state.task = task;
    activity.say();
    show();
    await activity.follow("improve", task, describe);
    await refreshAbout();
    state = await get(["improve"]);
    show();
  }

  show();
  if (["running", "failed"].includes(state.task?.state)) follow(state.task);
  return [
    h("h1", "Improve the model"),
    h(
      "p.muted",
      "cropload learns from the photos that you have checked. It holds a few aside as a test, and changes to the new model only if that does better on them.",
    ),
    !state.can_train &&
      notice(
        'Learning needs one more part. Ask whoever set up cropload to run this in its folder: pip install ".[train]"',
      ),
    activity.element,
    outcome,
    choices,
  ];
}

function describe({ done, total }) {
  if (!done) return "Reading the checked photos…";
  if (done >= total) return "Testing the new model…";
  return `Learning: about ${counted(Math.ceil((total - done) / 60), "minute")} left. You may leave this page.`;
}

function outcomeOf({ old, new: model, before, after, taught, switched }) {
  const { fruits } = wordsOf(old);
  const line = (text, value) => cells(text, value(before), h("b", value(after)));
  const hits = (scores) => Math.round(scores.recall * scores.labelled);
  return h(
    "section.panel",
    h("h2", model ? "The new model is better" : "The new model was no better, so the old one stays"),
    h(
      "p",
      `It learnt from ${counted(taught, "photo")}, and was tested on ${counted(before.photos, "other")} with ${number(before.labelled)} ${fruits}.`,
    ),
    table(
      ["On the photos held aside", "Before", "After"],
      [
        line("Agreement with you (F1)", (scores) => `${number(100 * scores.f1, 1)}%`),
        line("Missed", (scores) => number(scores.labelled - hits(scores))),
        line("Wrongly marked", (scores) => number(scores.found - hits(scores))),
        line("Mean error of a photo's count", (scores) => number(scores.mae, 1)),
      ],
    ),
    model
      ? h(
          "p",
          `${modelName(model)} now counts ${switched.join(", ")}. To go back, change the crop in a set's settings. ${licenceOf(model)}`,
        )
      : h("p", "Check more photos, above all those on which it does worst, and try again."),
  );
}

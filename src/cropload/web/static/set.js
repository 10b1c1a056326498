// One set of photos: its totals, its settings, its tables and its list.

import { address, call, download, get } from "./api.js";
import { ask, button, capital, card, counted, fill, h, leadCard, link, notice, number, sum } from "./dom.js";
import { about, licenceOf, modelName, wordsOf } from "./models.js";
import { PhotoList } from "./photo-list.js";
import { settingsForm } from "./set-settings.js";
import { handedOver } from "./sets.js";
import { Activity, dropZone } from "./transfers.js";

const REFRESH_MS = 2000;

export async function setPage(signal, name) {
  let set = await get(["sets", name]);
  let [refreshedAt, counting] = [0, false];
  const [subject, activity] = [`set ${name}`, new Activity(signal)];
  const [subtitle, totals, remarks, downloads] = [h("p.muted"), h("div.cards"), h("div"), h("div.actions")];
  const list = new PhotoList(name, discardPhoto);
  const settings = h(
    "details.panel",
    { ontoggle: showSettings },
    h("summary", "Crop, millimetres and plant tags"),
    h("div"),
  );
  const tables = h("details.panel", h("summary", "Download tables and the report"), downloads);

  function show() {
    const { model } = set.settings;
    const words = wordsOf(model);
    const waiting = set.photos.filter(isWaiting).length;
    const repeats = markCopies(set.photos);
    fill(subtitle, `${modelName(model)}. ${licenceOf(model)}`);
    fill(totals, set.photos.length > 0 && cards(set, words));
    fill(
      remarks,
      notice(set.problem, "problem"),
      repeats > 0 &&
        notice(
          `${counted(repeats, "photo is a copy", "photos are copies")} of another here, and so counted twice. Type “copy” under Find to see which.`,
        ),
      waiting > 0 &&
        !counting &&
        h(
          "p.notice",
          `${counted(waiting, "photo is", "photos are")} not counted yet. `,
          button("Count now", count),
        ),
    );
    const files = {
      "counts.csv": "Each photo",
      "fruit.csv": `Each ${words.fruit}`,
      "bunches.csv": words.in_bunches && "Each bunch",
    };
    Object.assign(files, {
      "plants.csv": `Each ${words.plant}`,
      "summary.csv": "Means by group",
      "sizes.csv": "Size classes",
      "report.html": "Report with pictures",
    });
    if (!downloads.contains(document.activeElement)) {
      fill(
        downloads,
        Object.entries(files).map(([file, text]) => text && button(text, () => fetchResult(file))),
      );
    }
    tables.hidden = !set.photos.length;
    list.show(set.photos, words);
  }

  async function refresh() {
    set = await get(["sets", name]);
    refreshedAt = performance.now();
    show();
  }

  async function count() {
    if (counting) return;
    counting = true;
    show();
    const describe = (task) =>
      task.total ? `Counted ${number(task.done)} of ${counted(task.total, "photo")}` : "Getting ready…";
    const meanwhile = () => performance.now() > refreshedAt + REFRESH_MS && refresh();
    try {
      // Photos may be added and settings changed while a count runs.
      for (
        let finished = true;
        finished && !signal.aborted && set.photos.some(isWaiting);
        finished &&= !set.problem
      ) {
        finished = await activity.follow(
          subject,
          await call("POST", address(["sets", name, "count"])),
          describe,
          meanwhile,
        );
        await refresh();
      }
    } finally {
      counting = false;
      show();
    }
  }

  async function update() {
    await refresh();
    await count();
  }

  async function add(files) {
    await activity.send(files, about.uploads.photo, (photo) => address(["sets", name, "photo"], { photo }));
    await update();
  }

  async function fetchResult(file) {
    const task = await call("POST", address(["sets", name, "results"], { overlays: file.endsWith(".html") }));
    if (await activity.follow(subject, task, () => "Preparing your download…"))
      download(address(["sets", name, "results", file]));
  }

  function showSettings() {
    if (!settings.open) return;
    const saved = () => {
      settings.open = false;
      update();
    };
    fill(settings.lastChild, settingsForm(name, set.settings, saved));
  }

  async function discardPhoto(photo) {
    if (
      await ask(
        "Remove this photo?",
        h("p", `${photo} goes to the folder “trash”. Its corrections are kept.`),
        "Remove",
      )
    ) {
      await call("DELETE", address(["sets", name, "photo"], { photo }));
      await refresh();
    }
  }

  async function discardSet() {
    if (
      await ask(
        "Remove this set?",
        h("p", `${name} goes to the folder “trash”, with its photos. Your corrections are kept.`),
        "Remove",
      )
    ) {
      await call("DELETE", address(["sets", name]));
      location.hash = link("count");
    }
  }

  const zone = dropZone("Drop more photos here", about.uploads.photo, add, { folders: true });
  zone.classList.add("slim");
  show();
  if (handedOver.has(name)) add(handedOver.get(name));
  else if (set.task?.state !== "stopped") count();
  handedOver.delete(name);
  return [
    h("a.back", { href: link("count") }, "All sets"),
    h("h1", name),
    subtitle,
    totals,
    activity.element,
    remarks,
    zone,
    settings,
    tables,
    list.element,
    !set.loose && h("div.actions.last", button("Remove this set", discardSet, "quiet")),
  ];
}

const isWaiting = (photo) => photo.status === "waiting";

/** Gives each photo that repeats an earlier one its `copyOf`, and returns how many do. */
function markCopies(photos) {
  const first = new Map(photos.toReversed().map((photo) => [photo.key, photo]));
  const copies = photos.filter((photo) => photo.key && first.get(photo.key) !== photo);
  for (const photo of copies) photo.copyOf = `A copy of ${first.get(photo.key).name}`;
  return copies.length;
}

function cards({ photos, settings }, words) {
  const read = photos.filter((photo) => photo.count != null);
  const doubtful = photos.filter((photo) => photo.status === "failed" || photo.status === "warning");
  const inMm = Object.keys(settings.scale).length > 0;
  const column = inMm ? "fruit_diameter_mm" : "fruit_diameter_px";
  const sized = read.filter((photo) => photo.countable && photo[column] != null);
  const mean =
    sum(sized.map((photo) => photo[column] * photo.well_seen)) / sum(sized.map((photo) => photo.well_seen));
  const among = read.length < photos.length ? `${number(read.length)} of ` : "";
  return [
    leadCard(
      number(read.length ? sum(read.map((photo) => photo.count)) : null),
      `${words.fruits} in ${among}${counted(photos.length, "photo")}`,
    ),
    sized.length
      ? card(
          `${number(mean, 1)} ${inMm ? "mm" : "pixels"}`,
          inMm ? "mean diameter" : "mean diameter (no scale)",
        )
      : card("–", `${capital(words.fruit)} size is not measured`),
    card(number(doubtful.length), doubtful.length === 1 ? "photo has a warning" : "photos have a warning"),
    card(number(read.filter((photo) => photo.review === "checked").length), "checked by you"),
  ];
}

// One block: its layout, clips, weights and results.

import { address, call, get } from "./api.js";
import { ClipTable } from "./block-clips.js";
import { outcomeView } from "./block-outcome.js";
import { WeightTable, growthChoice, targetChoice } from "./block-weights.js";
import { layoutFields } from "./blocks.js";
import { ask, button, fill, h, link, notice, reopenPage } from "./dom.js";
import { form, plainWords, submitButton } from "./forms.js";
import { about, licenceOf, modelName, wordsOf } from "./models.js";
import { Activity, dropZone } from "./transfers.js";

export async function blockPage(signal, name) {
  let block = await get(["blocks", name]);
  let { revision } = block;
  let saving = Promise.resolve();
  const [activity, uploads, results] = [new Activity(signal), new Activity(signal), h("div")];
  const outdated = notice(
    "Something has changed since these results were made. Run the survey again to bring them up to date.",
  );
  const words = wordsOf(block.settings.model);
  const [layout, clips, weights] = [
    layoutFields(block.settings),
    new ClipTable(block, discardClip),
    new WeightTable(words),
  ];
  const [growth, target] = [
    growthChoice(block.settings.weights, words),
    targetChoice(block.settings.thinning),
  ];
  const weighing = h("section", h("h2", `3. Weigh some ${words.plant}s`));

  /** Saves go one at a time, since each needs the revision that the last one gave. */
  function save(read) {
    const send = async () => {
      const changed = (await call("PATCH", address(["blocks", name]), { revision, ...read() })).revision;
      if (changed !== revision && block.outcome) outdated.hidden = false;
      revision = changed;
    };
    return (saving = saving.then(send, send));
  }

  /** A part of the page that saves itself whenever it is changed, and says what keeps it from that. */
  function selfSaving(read, ...content) {
    const message = h("div", { role: "status" });
    const onchange = () =>
      save(read).then(
        () => fill(message, h("small.ok", "Saved")),
        (error) => fill(message, notice(`Not saved. ${plainWords(error.message)}`, "problem")),
      );
    return h("div", { onchange }, content, message);
  }

  function show() {
    const { outcome } = block;
    outdated.hidden = !outcome || outcome.revision === revision;
    fill(results, outcome && outcomeView(name, outcome, words));
    weights.include(block.samples, outcome?.plan ?? []);
    weighing.hidden = !outcome && !block.samples.length;
  }

  async function follow(task) {
    activity.say();
    const describe = ({ done, total }) =>
      total
        ? `Counting walk ${Math.min(Math.floor(done) + 1, total)} of ${total}. You may leave this page.`
        : "Getting ready…";
    scrollTo(0, 0);
    if (await activity.follow(`block ${name}`, task, describe)) {
      const { model } = block.settings;
      block = await get(["blocks", name]);
      if (block.settings.model === model) show();
      else reopenPage(); // with the new crop's words
    }
  }

  const readLayout = () => ({ values: layout.read() });
  const readClips = () => ({ passes: clips.passes() });
  const readWeights = () => ({
    samples: weights.read(),
    values: { weights: growth.read(), thinning: target.read() },
  });

  async function run(needsWeights) {
    clips.requireComplete();
    if (needsWeights && !Object.values(growth.read()).some(Boolean))
      throw new Error("Say how much the fruit will still grow.");
    for (const read of [readLayout, readClips, ...(needsWeights ? [readWeights] : [])]) await save(read);
    await follow(await call("POST", address(["blocks", name, "run"])));
  }

  async function addClips(files) {
    const added = await uploads.send(files, about.uploads.clip, (clip) =>
      address(["blocks", name, "clip"], { clip: clip.split("/").pop() }),
    );
    clips.include(added.map((each) => each.name));
  }

  async function discardClip(clip) {
    if (!(await ask("Remove this clip?", h("p", `${clip} goes to the folder “trash”.`), "Remove"))) return;
    clips.exclude(clip);
    await save(readClips);
    await call("DELETE", address(["blocks", name, "clip"], { clip }));
  }

  async function discardBlock() {
    if (
      await ask(
        "Remove this block?",
        h("p", `${name} goes to the folder “trash”, with its clips and results.`),
        "Remove",
      )
    ) {
      await call("DELETE", address(["blocks", name]));
      location.hash = link("survey");
    }
  }

  const zone = dropZone("Drop clips here", about.uploads.clip, addClips);
  zone.classList.add("slim");
  weighing.append(
    h(
      "p",
      `Pick each ${words.plant} listed here bare, and weigh its fruit, soon after filming. Three are the least; about 20 give a good forecast.`,
    ),
    selfSaving(() => ({ samples: weights.read() }), weights.element),
    form(() => run(true), growth, target, h("div.actions", submitButton("Make the forecast"))),
  );
  show();
  if (["running", "failed"].includes(block.task?.state)) follow(block.task);
  return [
    h("a.back", { href: link("survey") }, "All blocks"),
    h("h1", name),
    h("p.muted", `${modelName(block.settings.model)}. ${licenceOf(block.settings.model)}`),
    activity.element,
    outdated,
    notice(block.problem, "problem"),
    results,
    h("h2", "1. Describe the block"),
    h("details.panel", h("summary", "Crop, rows and spacing"), selfSaving(readLayout, layout)),
    h("h2", "2. Add the clips"),
    h(
      "p",
      `Walk each row at an even pace from end post to end post, with the camera square to the fruit. A row's start is where its ${words.plant} 1 stands.`,
    ),
    zone,
    uploads.element,
    selfSaving(readClips, clips.element),
    form(() => run(false), h("div.actions", submitButton("Run the survey"))),
    weighing,
    h("div.actions.last", button("Remove this block", discardBlock, "quiet")),
  ];
}

// Taking files from a person, and showing work that takes a while.

import { address, call, fits, get, size, upload } from "./api.js";
import { button, counted, fill, h, notice, sum } from "./dom.js";
import { plainWords } from "./forms.js";

const MOST_LISTED = 5;

/** `take` gets a list of { file, name }. With `folders`, a name keeps its place in a dropped folder. */
export function dropZone(title, kind, take, { several = true, folders = false } = {}) {
  function picker(text, properties) {
    const input = h("input", { type: "file", hidden: true, ...properties });
    input.onchange = () => {
      const files = [...input.files].map((file) => ({ file, name: file.webkitRelativePath || file.name }));
      input.value = "";
      offer(files);
    };
    return [button(text, () => input.click(), properties.accept ? "primary" : "plain.for-mouse"), input];
  }
  function offer(files) {
    // A camera's folder is full of side files, which nobody means to add.
    const meant = files.filter(
      ({ file, name }) => !/(^|\/)\./.test(name) && (fits(file, kind) || !name.includes("/")),
    );
    if (files.length) take(meant.length ? meant : files.slice(0, 1));
  }
  const choose = several ? `Choose ${kind.kind}s` : `Choose a ${kind.kind}`;
  const zone = h(
    "div.drop",
    h("b", title),
    h(
      "div.actions",
      picker(choose, { multiple: several, accept: kind.suffixes.join() }),
      folders && picker("Choose a folder", { webkitdirectory: true }),
    ),
    h("small", `${kind.formats}, up to ${size(kind)}${several ? " each" : ""}`),
  );
  zone.ondragover = () => zone.classList.add("over");
  zone.ondragleave = () => zone.classList.remove("over");
  zone.takeDropped = async (transfer) => {
    zone.classList.remove("over");
    const items = [...transfer.items].filter((item) => item.kind === "file");
    const found = items.map((item) => filesIn(item.webkitGetAsEntry(), item.getAsFile()));
    offer((await Promise.all(found)).flat());
  };
  return zone;
}

// A drop anywhere goes to the page's zone. Left to itself, the browser would open the file instead.
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.querySelector(".drop")?.takeDropped(event.dataTransfer);
});

async function filesIn(entry, file) {
  if (!entry) return [{ file, name: file.name }];
  if (entry.isFile)
    return [{ file: await new Promise(entry.file.bind(entry)), name: entry.fullPath.slice(1) }];
  const [reader, found] = [entry.createReader(), []];
  for (let batch; (batch = await new Promise(reader.readEntries.bind(reader))).length;) {
    found.push(...(await Promise.all(batch.map((each) => filesIn(each)))).flat());
  }
  return found;
}

/** A progress bar with a Stop button, and the messages that its work leaves. */
export class Activity {
  #text = h("span");
  #bar = h("progress", { "aria-label": "Progress" });
  #stop = button("Stop");
  #running = h("div.activity", { hidden: true }, this.#text, this.#bar, this.#stop);
  #messages = h("div", { role: "status" });
  element = h("div", this.#running, this.#messages);

  constructor(signal) {
    this.signal = signal;
  }

  say(...messages) {
    fill(this.#messages, messages);
  }

  #show(text, share) {
    this.#running.hidden = false;
    this.#text.textContent = text;
    if (share > 0) this.#bar.value = share;
    else this.#bar.removeAttribute("value");
  }

  /** Uploads files one by one, and returns the server's answers. A bad file fails alone. */
  async send(files, kind, addressOf) {
    const [total, answers, problems] = [sum(files.map(({ file }) => file.size)), [], []];
    let [sent, stopped] = [0, false];
    this.#stop.onclick = () => (stopped = true);
    this.say();
    for (const [index, { file, name }] of files.entries()) {
      if (stopped) break;
      const show = (part) =>
        this.#show(`Adding ${kind.kind} ${index + 1} of ${files.length}`, (sent + part) / total);
      show(0);
      try {
        answers.push(await upload(addressOf(name), file, kind, show));
      } catch (error) {
        problems.push(error.message);
        stopped ||= error.status === 0 || error.status === 507;
      }
      sent += file.size;
    }
    this.#running.hidden = true;
    const repeats = answers.filter((answer) => answer.new === false).length;
    const lacking = files.length - answers.length;
    this.say(
      problems.slice(0, MOST_LISTED).map((text) => notice(text, "problem")),
      lacking > Math.min(problems.length, MOST_LISTED) &&
        notice(`Not added: ${counted(lacking, "file")} in all.`, "problem"),
      repeats > 0 && notice(`Already here, and not added again: ${counted(repeats, kind.kind)}.`),
    );
    return answers;
  }

  /** Follows a task until it ends or the page is left. Returns whether it did all its work. */
  async follow(subject, task, describe, meanwhile = () => {}) {
    this.#stop.onclick = () => call("DELETE", address(["task"], { subject }));
    try {
      while (task.state === "running" && !this.signal.aborted) {
        this.#show(task.stopping ? "Stopping…" : describe(task), task.done / task.total);
        await meanwhile();
        task = await get(["task"], { subject });
      }
    } finally {
      this.#running.hidden = true;
    }
    if (task.error) this.say(notice(plainWords(task.error), "problem"));
    return task.state === "done" && !this.signal.aborted;
  }
}

// Saves each change of a photo at once. What cannot be saved is tried again, and kept in the browser meanwhile.

import { call } from "./api.js";

const RETRY_MS = 1500;
const savers = new Map(); // by photo key; they outlive the page, so that leaving it loses nothing
addEventListener(
  "beforeunload",
  (event) => [...savers.values()].some((saver) => saver.unsaved) && event.preventDefault(),
);

const draftName = (key) => `unsaved ${key}`;

export class Saver {
  #sending = null;
  #retry = 0;
  // The server takes a second save from the same editor, in case its answer to the first was lost.
  #editor = crypto.getRandomValues(new Uint32Array(3)).join("-");
  /** "saved", "saving", "conflict" or "failed" */
  state = "saved";
  unsaved = null;

  /** Waits for the saves under way, so that a photo which is opened again shows them. */
  static settle() {
    return Promise.all([...savers.values()].map((saver) => saver.#sending));
  }

  /** `stored` is the photo's correction on the server. `unsaved` then holds what an earlier visit could not save. */
  constructor(url, key, stored, onState) {
    const earlier = savers.get(key);
    clearTimeout(earlier?.#retry);
    const draft = earlier?.unsaved ? earlier.#body() : JSON.parse(localStorage.getItem(draftName(key)));
    Object.assign(this, {
      url,
      key,
      onState,
      unsaved: draft,
      base: draft ?? { ...stored, editor: this.#editor },
    });
    for (const [other, saver] of savers) if (!saver.unsaved) savers.delete(other);
    savers.set(key, this);
  }

  save(state) {
    this.unsaved = { ...this.base, ...state };
    if (this.state === "conflict" || this.state === "failed") this.#keepDraft();
    if (this.state !== "conflict") this.send();
  }

  send() {
    clearTimeout(this.#retry);
    this.#sending ??= this.#sendAll().finally(() => (this.#sending = null));
  }

  /** Ends a conflict in favour of this tab. */
  overrule(revision) {
    this.base.revision = revision;
    this.send();
  }

  /** Ends a conflict in favour of the other one. */
  giveWay() {
    this.unsaved = null;
    localStorage.removeItem(draftName(this.key));
  }

  async #sendAll() {
    if (this.state !== "failed") this.#tell("saving");
    try {
      while (this.unsaved) {
        const sent = this.unsaved;
        const { revision } = await call("PUT", this.url, this.#body());
        // A draft goes under its own editor's name only once, since that tab may still be open.
        this.base = { ...this.base, revision, editor: this.#editor };
        if (this.unsaved === sent) this.giveWay();
      }
      this.#tell("saved");
    } catch (error) {
      if (error.status !== 409) this.#retry = setTimeout(() => this.send(), RETRY_MS);
      this.#tell(error.status === 409 ? "conflict" : "failed", error.message);
      this.#keepDraft();
    }
  }

  #keepDraft() {
    localStorage.setItem(draftName(this.key), JSON.stringify(this.#body()));
  }

  #body() {
    return { ...this.unsaved, revision: this.base.revision, editor: this.base.editor };
  }

  #tell(state, message) {
    if (state === this.state) return;
    this.state = state;
    this.onState(state, message);
  }
}

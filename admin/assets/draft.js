// An edit of one document, from opening it until the save is in force.

import { call, get } from "./api.js";

const checkAfter = 300; // milliseconds without a key

// Drafts with changes outlive their view, but not the tab: documents hold secrets.
const drafts = new Map();

export const hasUnsaved = () => [...drafts.values()].some((draft) => draft.dirty);

export const forgetDrafts = () => drafts.clear();

export function openDraft(source, document) {
  const key = `${source}\n${document}`;
  if (!drafts.get(key)?.dirty) drafts.set(key, new Draft({ source, document }));
  return drafts.get(key);
}

class Draft {
  base = null; // the version and text that the edit started from
  text = "";
  review = null; // the diff and faults of just this text, once they are known
  faults = []; // the last that were known
  conflict = null; // the change that overtook this one, and the text that it was merged with
  saved = null; // the version that was written, and what has become of it
  problem = null;
  saving = false;
  onchange = () => {};
  #timer;
  #checks = 0;

  constructor(names) {
    this.names = names;
  }

  get dirty() {
    return this.base !== null && this.text !== this.base.text;
  }

  get canSave() {
    return Boolean(this.dirty && this.review?.faults.length === 0 && !this.conflict && !this.saving);
  }

  async open() {
    const content = await call("GET", "document", this.names);
    this.base ?? this.restart(content, content.text);
  }

  // restart makes text an edit of another version.
  restart({ version, text: from }, text) {
    Object.assign(this, { base: { version, text: from }, conflict: null });
    this.edit(text, 0);
  }

  edit(text, wait = checkAfter) {
    Object.assign(this, { text, review: null, problem: null, saved: null });
    const turn = ++this.#checks;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#check(turn), wait);
    this.onchange();
  }

  async #check(turn) {
    const outcome = await this.#send("POST", "check");
    if (turn !== this.#checks) return;
    // With nothing typed there is nothing to lose by following the other change.
    if (outcome.conflict && !this.dirty) return this.restart(outcome.conflict, outcome.conflict.text);
    const { answer: review = null, conflict = null, problem = null } = outcome;
    Object.assign(this, { review, conflict, problem, faults: review?.faults ?? [] });
    this.onchange();
  }

  async save() {
    if (!this.canSave) return;
    this.saving = true;
    this.onchange();
    const { answer, conflict = null, problem = null } = await this.#send("PUT", "document");
    Object.assign(this, { saving: false, conflict, problem });
    if (answer) {
      this.base = { version: answer.version, text: this.text };
      this.saved = { version: answer.version, diff: this.review.diff };
    } else if (problem?.faults.length) {
      this.review.faults = this.faults = problem.faults;
    }
    this.onchange();
  }

  // follow finds out whether the save has come back from the source.
  async follow() {
    const { saved } = this;
    if (!saved || saved.inForce || saved.replaced) return;
    const [document] = (await get("documents", this.names)).items;
    Object.assign(saved, { inForce: document?.version === saved.version, error: document?.error });
    saved.replaced = !saved.inForce && (await call("GET", "document", this.names)).version !== saved.version;
  }

  async #send(method, endpoint) {
    const { base, text } = this;
    try {
      return { answer: await call(method, endpoint, this.names, { body: { version: base.version, text } }) };
    } catch (problem) {
      if (problem.status !== 409) return { problem };
      return call("POST", "rebase", this.names, { body: { base: base.text, text } })
        .then((change) => ({ conflict: { ...change, mine: text } }), (problem) => ({ problem }));
    }
  }
}

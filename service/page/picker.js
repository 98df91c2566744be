// A file, and the controls for how to read it.

import { Refusal, form, json } from "./api.js";
import { $, all, counted, element, offer } from "./dom.js";
import { guarded, reworded } from "./problems.js";

export class Picker {
  #root;
  #onRead;
  #reads = 0;
  file = null;

  // `onRead` gets what /columns says of the file, or null while it can't be read.
  constructor(root, onRead) {
    [this.#root, this.#onRead] = [root, onRead];
    root.append($("picker").content.cloneNode(true));
    root.onchange = guarded(({ target }) => (target.type === "file" ? this.#choose(target.files[0]) : this.read()));
    const zone = root.querySelector(".drop");
    zone.ondragover = zone.ondragleave = ({ type }) => zone.classList.toggle("dragging", type === "dragover");
    zone.ondrop = guarded((event) => {
      event.preventDefault();
      zone.classList.remove("dragging");
      this.#control("file").files = event.dataTransfer.files;
      return this.#choose(event.dataTransfer.files[0]);
    });
  }

  #control(name) {
    return this.#root.querySelector(`[name=${name}]`);
  }

  async #choose(file) {
    // What suited one file may not suit another, but it still suits a corrected copy.
    if (file?.name !== this.file?.name) for (const each of all("[name]:not([type=file])", this.#root)) each.value = "";
    this.file = file ?? null;
    await this.read();
  }

  async read() {
    const [own, found] = [++this.#reads, this.#root.querySelector(".found")];
    found.textContent = this.file ? "Reading the file…" : "";
    let table = null;
    try {
      table = this.file && (await json("columns", { method: "POST", body: await this.body() }));
    } finally {
      if (own === this.#reads) this.#show(table, found);
    }
  }

  #show(table, found) {
    const sheet = this.#control("sheet");
    if (table) offer(sheet, table.sheets, "The one with a table");
    if (table) sheet.parentElement.hidden = table.sheets.length < 2;
    const notes = (table?.warnings ?? []).map((each) => element("small", {}, ` ${reworded(each.message, this.#root)}`));
    found.replaceChildren(table ? `${counted(table.rows, "row")}, ${counted(table.columns.length, "column")}.` : "", ...notes);
    this.#onRead(table);
  }

  fields() {
    const fields = Object.fromEntries(all("[name]:not([type=file])", this.#root).map((each) => [each.name, each.value]));
    const gaps = fields.gaps.split(";").map((each) => each.trim()).filter(Boolean);
    return { ...fields, gaps: gaps.length ? gaps : undefined };
  }

  // A browser can't read a file that has changed since it was chosen.
  async body(fields = {}) {
    if (!this.file) throw new Refusal("Choose a file first", { field: "file" });
    try {
      await this.file.slice(0, 1).arrayBuffer();
    } catch {
      this.#control("file").value = "";
      throw new Refusal(`${this.file.name} has changed on disk. Choose it again`, { field: "file" });
    }
    return form(this.file, { ...this.fields(), ...fields });
  }
}

// A file that misses its zone would otherwise replace the page.
document.ondragover = document.ondrop = (event) => event.preventDefault();

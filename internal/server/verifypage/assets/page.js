// Collects the files, and asks for a verdict whenever they or the fields change.
import { kindOf } from "./claim.js";
import { judge } from "./judge.js";
import { Refusal } from "./refusal.js";
import { element, showRefusal, showVerdict } from "./show.js";
import { browserLack } from "./webcrypto.js";

/** @typedef {{ name: string, given?: import("./claim.js").Given }} Chosen given is absent if it cannot be read */

const MAX_FILE_BYTES = 256 << 20;
const TYPING_PAUSE_MS = 400;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const chooser = /** @type {HTMLInputElement} */ (byId("choose"));
const projectField = /** @type {HTMLInputElement} */ (byId("project"));
const keyField = /** @type {HTMLTextAreaElement} */ (byId("key"));
const saveLink = /** @type {HTMLAnchorElement} */ (byId("save"));
const answer = byId("verdict");
const online = location.protocol === "https:" || location.protocol === "http:";

/** @type {Chosen[]} */
let chosen = [];
let latestCheck = 0;

/**
 * @param {File} file
 * @returns {Promise<Chosen>}
 */
async function readFile(file) {
  const { name, size } = file;
  const buffer = size <= MAX_FILE_BYTES && (await file.arrayBuffer().catch(() => null));
  if (!buffer) return { name };
  const bytes = new Uint8Array(buffer);
  return { name, given: { name, bytes, kind: kindOf(bytes) } };
}

/**
 * Files add up, since a phone may give only one at a time. One with the name of an earlier one replaces it.
 * @param {Iterable<File>} files
 */
async function addFiles(files) {
  const added = await Promise.all([...files].map(readFile));
  chosen = [...chosen.filter((old) => !added.some(({ name }) => name === old.name)), ...added];
  await update();
  answer.scrollIntoView({ block: "nearest" });
}

/** @param {Chosen} file */
function fileRow(file) {
  const kind = element("span", file.given?.kind ?? "unreadable");
  kind.className = "muted";
  const remove = element("button", "Remove");
  remove.setAttribute("aria-label", `Remove ${file.name}`);
  remove.addEventListener("click", () => {
    chosen = chosen.filter((other) => other !== file);
    chooser.focus();
    update();
  });
  return element("li", element("span", file.name), " ", kind, remove);
}

async function verdictOnChosen() {
  const lack = await browserLack();
  if (lack) throw new Refusal(lack);
  if (chosen.length === 0) return null;
  const files = chosen.map(({ name, given }) => {
    if (!given) throw new Refusal("badFile", { names: [name] });
    return given;
  });
  return judge(files, {
    project: projectField.value.trim(),
    ledgerKey: keyField.value,
    handovers: JSON.parse(byId("handovers").textContent) ?? [],
    pageUrl: online ? location.href : null,
  });
}

/** Takes the verdict away, so that it is never seen beside files or fields that it is not about. */
function forgetVerdict() {
  answer.replaceChildren();
  answer.className = "unsure";
  latestCheck += 1;
}

async function update() {
  forgetVerdict();
  const check = latestCheck;
  saveLink.href = `?${new URLSearchParams({ project: projectField.value.trim() })}`;
  byId("files").replaceChildren(...chosen.map(fileRow));
  if (chosen.length > 0) answer.append(element("p", "Checking…"));
  try {
    const verdict = await verdictOnChosen();
    if (verdict && check === latestCheck) showVerdict(answer, verdict);
  } catch (error) {
    if (check === latestCheck) showRefusal(answer, error);
  }
}

chooser.addEventListener("change", () => {
  addFiles(chooser.files ?? []);
  chooser.value = ""; // so that the same file can be chosen again
});
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  addFiles(event.dataTransfer?.files ?? []);
});

for (const field of [projectField, keyField]) {
  let typing = 0;
  field.addEventListener("input", () => {
    forgetVerdict();
    field.defaultValue = field.value; // which is what the browser's own Save writes
    clearTimeout(typing);
    typing = window.setTimeout(update, TYPING_PAUSE_MS);
  });
}

// A copy that the browser saved has the page as it then stood, so everything that can change is set here.
document.body.className = "running";
byId("online").hidden = !online;
byId("saving").hidden = !online;
byId("offline").hidden = online;
byId("host").textContent = location.host;
update();

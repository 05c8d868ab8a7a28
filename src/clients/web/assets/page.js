// Fetches each page with the device's token, keeps it current, sends its forms, and keeps what is typed.

const PAUSE_MS = 2000;
const PATIENCE_MS = 45000;
/** For so long a new page takes no tap, which would be the second half of a double one. */
const GUARD_MS = 700;

/** @typedef {HTMLTextAreaElement | HTMLInputElement | HTMLSelectElement} Field */

/** @param {string} selector */
const element = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const main = element("main");
const here = () => location.pathname + location.search;

/** The HTML that the page was last given. */
let shown = "";
/** Counts what the human has asked for, so that the answer to something earlier is dropped. */
let turn = 0;
let lastTouch = 0;
let guard = 0;

/**
 * @param {string} words
 * @param {boolean} [hasFailed]
 */
function say(words, hasFailed = false) {
  element("#said").textContent = words;
  element("#said").classList.toggle("failed", hasFailed);
}

/**
 * Gives null if the link is down.
 * @param {string} path
 * @param {URLSearchParams} [body]
 * @returns {Promise<{status: number, isJson: boolean, text: string} | null>}
 */
async function request(path, body) {
  const headers = { authorization: `Bearer ${localStorage.getItem("token") ?? ""}` };
  const signal = AbortSignal.timeout(PATIENCE_MS);
  let reply = null;
  try {
    const response = await fetch(path, body ? { method: "POST", body, headers, signal } : { headers, signal });
    const isJson = response.headers.get("content-type") === "application/json";
    // A proxy answers so for a server that it cannot reach.
    if (response.status < 502) reply = { status: response.status, isJson, text: await response.text() };
  } catch {
    // The banner says so.
  }
  element("#link").hidden = reply !== null;
  return reply;
}

/** @param {ParentNode} parent */
const fieldsOf = (parent) => /** @type {NodeListOf<Field>} */ (parent.querySelectorAll("textarea, select, [type=radio]"));
/** @param {Field} field */
const draftKey = (field) => `draft ${field.form?.getAttribute("action")} ${field.name}`;

/** @param {string} html */
function show(html) {
  shown = html;
  main.classList.add("new");
  clearTimeout(guard);
  guard = setTimeout(() => main.classList.remove("new"), GUARD_MS);
  main.innerHTML = html;
  document.title = `${main.querySelector("h1")?.textContent ?? ""} · bgsup`;
  for (const field of fieldsOf(main)) {
    const draft = localStorage.getItem(draftKey(field));
    if (field instanceof HTMLInputElement) field.checked = draft === field.value;
    else if (draft !== null) field.value = draft;
  }
}

/**
 * A page that is only being kept current does not change under a finger, or while it is typed in.
 * @param {boolean} isAsked
 */
async function load(isAsked) {
  const mine = isAsked ? ++turn : turn;
  const isStill = !isAsked && main.querySelector("[data-still]") !== null;
  const reply = await request(isStill ? "/ping" : here());
  if (!reply || mine !== turn) return;

  const html = reply.status === 401 ? element("#unpaired").innerHTML : reply.text;
  if (reply.status !== 200 && reply.status !== 401) return say(reply.text, true);
  const isInUse = document.activeElement instanceof HTMLTextAreaElement || Date.now() - lastTouch < PAUSE_MS;
  const isNews = html !== shown && (reply.status === 401 || (!isStill && !isInUse));
  if (isAsked || isNews) show(html);
  if (isAsked) {
    main.focus({ preventScroll: true });
    const line = document.getElementById(location.hash.slice(1));
    if (line && history.state === null) line.scrollIntoView();
    else scrollTo(0, history.state ?? 0);
  }
}

/** @param {string} path */
function go(path) {
  history.replaceState(scrollY, "");
  history.pushState(null, "", path);
  return load(true);
}

/** @param {string} link */
async function pair(link) {
  history.replaceState(null, "", here());
  const reply = await request("/pair", new URLSearchParams({ code: link.split("pair=").pop()?.trim() ?? "" }));
  if (reply?.status === 200) localStorage.setItem("token", reply.text);
  say(reply?.status === 200 ? "This device is paired." : (reply?.text ?? ""), reply?.status !== 200);
  await load(true);
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function send(form, button) {
  const action = form.getAttribute("action") ?? "";
  const body = new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, String(value)]));
  if (action === "/pair") return pair(body.get("link") ?? "");

  // The same form keeps its mark until it is answered, so that sending it again after a lost answer does no harm.
  const markKey = `once ${action} ${body}`;
  const mark = sessionStorage.getItem(markKey) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  sessionStorage.setItem(markKey, mark);
  body.set("once", mark);
  ++turn;
  const reply = await request(action, body);
  if (!reply) return say("No answer came, so that may not have arrived.", true);
  sessionStorage.removeItem(markKey);
  if (reply.status === 401) return load(true);
  if (reply.status !== 200) return say(reply.text, true);
  if (!reply.isJson) {
    ++turn;
    show(reply.text);
    return main.focus();
  }

  for (const field of fieldsOf(form)) {
    if (!(field instanceof HTMLSelectElement)) localStorage.removeItem(draftKey(field));
  }
  const { said, next } = /** @type {{said: string, next: string}} */ (JSON.parse(reply.text));
  await go(next);
  say(said);
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (main.ariaBusy === "true") return;
  main.ariaBusy = "true";
  await send(/** @type {HTMLFormElement} */ (event.target), event.submitter).finally(() => (main.ariaBusy = "false"));
});

document.addEventListener("click", (event) => {
  const link = /** @type {HTMLElement} */ (event.target).closest("a");
  if (!link || event.metaKey || event.ctrlKey) return;
  event.preventDefault();
  say("");
  void (link.hasAttribute("data-again") ? load(true) : go(link.href));
});

document.addEventListener("input", (event) => {
  const field = /** @type {Field} */ (event.target);
  if (field.name !== "link") localStorage.setItem(draftKey(field), field.value);
});

document.addEventListener("pointerdown", () => (lastTouch = Date.now()));

function start() {
  return location.hash.startsWith("#pair=") ? pair(location.hash) : load(true);
}

async function keepCurrent() {
  if (!document.hidden && main.ariaBusy !== "true") await load(shown === "");
  setTimeout(keepCurrent, PAUSE_MS);
}

history.scrollRestoration = "manual";
addEventListener("popstate", start);
await start();
setTimeout(keepCurrent, PAUSE_MS);

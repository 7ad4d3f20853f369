// Keeps a server-rendered page current, and sends its forms to the JSON routes.
"use strict";

const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const FOCUSABLE = "a, button, input, summary, [tabindex]";
// What the server last sent for each section, since the page itself also holds what the reader did to it.
const sent = new Map();
let timer;
let due = Infinity;

function refreshIn(milliseconds) {
  if (Date.now() + milliseconds >= due) return;
  clearTimeout(timer);
  due = Date.now() + milliseconds;
  timer = setTimeout(refresh, milliseconds);
}

async function refresh() {
  due = Infinity;
  try {
    if (!document.hidden) {
      const html = await (await fetch(location.href)).text();
      const main = new DOMParser().parseFromString(html, "text/html").querySelector("main");
      if (main) merge(main);
    }
  } catch {
    // The event stream shows that the server is away.
  }
  // An agent's output and the clock move without journal entries.
  refreshIn(document.querySelector("[data-busy]") ? 1000 : 15000);
}

function merge(fresh) {
  const main = document.querySelector("main");
  const sections = [...fresh.children];
  const ids = (list) => list.map((section) => section.id).join();
  if (ids(sections) !== ids([...main.children])) {
    sent.clear();
    main.replaceChildren(...sections);
    return;
  }
  for (const section of sections) {
    const old = document.getElementById(section.id);
    const isInUse = all("input", old).some((input) => input.value) || old.querySelector("[aria-busy]");
    const isSelected = !getSelection().isCollapsed && getSelection().containsNode(old, true);
    if (sent.get(section.id) === section.outerHTML || isInUse || isSelected) continue;
    sent.set(section.id, section.outerHTML);
    swap(old, section);
  }
}

// Replaces a section, keeping its open folds, its scrolling and the keyboard's place.
function swap(old, section) {
  const focus = all(FOCUSABLE, old).indexOf(document.activeElement);
  const open = new Set(all("details[open]", old).map((fold) => fold.id));
  const scrolls = all("pre", old).map((pre) => [pre.scrollTop, pre.scrollHeight - pre.scrollTop - pre.clientHeight < 8]);
  old.replaceWith(section);
  for (const fold of all("details", section)) fold.open = open.has(fold.id);
  all("pre", section).forEach((pre, index) => {
    const [top, wasAtEnd] = scrolls[index] ?? [0, true];
    pre.scrollTop = wasAtEnd && pre.matches(".output") ? pre.scrollHeight : top;
  });
  all(FOCUSABLE, section)[focus]?.focus({ preventScroll: true });
}

function toast(text, isGood) {
  const box = document.getElementById("toast");
  Object.assign(box, { textContent: text, className: isGood ? "good" : "bad", hidden: false });
  clearTimeout(box.timer);
  box.timer = setTimeout(() => (box.hidden = true), isGood ? 5000 : 15000);
}

async function submit(event) {
  event.preventDefault();
  const form = event.target;
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.ariaBusy = "true";
  try {
    const body = JSON.stringify(Object.fromEntries(new FormData(form)));
    const response = await fetch(form.action, { method: form.dataset.method ?? "POST", body });
    const answer = await response.json();
    if (response.ok) {
      form.reset();
      toast(form.dataset.done ?? answer.message ?? `${answer.id} is ${answer.result}.`, answer.ok !== false);
    } else {
      toast([answer.error, answer.hint].filter(Boolean).join(". Next: "), false);
    }
  } catch {
    toast("Ratchet did not answer. Is it still running?", false);
  }
  form.ariaBusy = null;
  refreshIn(0);
}

// A browser has only six connections to a server, so a hidden tab gives its stream up.
let events;
function listen() {
  events?.close();
  if (document.hidden) return;
  const show = (textContent, tone) => Object.assign(document.getElementById("connection"), { textContent, className: `pill ${tone}` });
  events = new EventSource("/api/events");
  events.onopen = () => {
    show("live", "good");
    refreshIn(0);
  };
  events.onerror = () => {
    show("offline", "bad");
    // The browser reconnects by itself, but not after a refusal, such as a proxy's during a restart.
    if (events.readyState === EventSource.CLOSED) setTimeout(listen, 5000);
  };
  events.onmessage = () => refreshIn(300);
}

document.addEventListener("submit", submit);
document.addEventListener("visibilitychange", listen);
document.addEventListener("DOMContentLoaded", () => {
  for (const section of all("main > *")) sent.set(section.id, section.outerHTML);
  for (const output of all(".output")) output.scrollTop = output.scrollHeight;
  document.getElementById("theme").onclick = () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
  };
  listen();
});

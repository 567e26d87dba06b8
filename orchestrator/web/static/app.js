// The frame of the page, and signing in.

import { h, patch } from "./dom.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";
import { adjust, place, redraw, session, signIn, start } from "./store.js";

const THEME = "fanfold-theme";
const root = document.getElementById("app");
let typedToken = "";
let shownRun;

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  if (localStorage.getItem(THEME)) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, system === "dark" ? "light" : "dark");
  redraw();
}

function topBar(project) {
  const connection = session.offline ? h("span.badge.failed", "offline, trying again") : h("span.badge.live", "live");
  return h(
    "header.top",
    h("a.brand", { href: "#" }, h("img", { src: "static/icon.svg", alt: "" }), "Fanfold"),
    project && h("a.project", { href: "#" }, project),
    h(
      ".tools",
      session.token && connection,
      h("button.quiet", { onclick: switchTheme }, "Light / dark"),
      session.token && h("button.quiet", { onclick: () => signIn(null) }, "Sign out"),
    ),
  );
}

function signInPage() {
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(typedToken.trim());
    typedToken = "";
  };
  const oninput = (event) => (typedToken = event.target.value);
  const content = h(
    "form.card.sign-in",
    { onsubmit },
    h("h1", "Sign in"),
    h(
      "p",
      "The token is in ",
      h("code", ".fanfold/secrets/dashboard-token"),
      ", unless ",
      h("code", "$FANFOLD_DASHBOARD_TOKEN"),
      " gave one.",
    ),
    h("input", {
      type: "password",
      "aria-label": "Token",
      placeholder: "Token",
      autocomplete: "current-password",
      required: true,
      value: typedToken,
      oninput,
    }),
    session.refused && h("p.bad", { role: "alert" }, "That is not this dashboard's token."),
    h("button.primary", "Sign in"),
  );
  return { title: "Sign in", content };
}

function notice() {
  const onclick = () => {
    session.notice = null;
    redraw();
  };
  return (
    session.notice &&
    h(".toast", { role: "alert", "data-key": "toast" }, h("p", session.notice), h("button", { onclick }, "Close"))
  );
}

function render() {
  const { token, run } = place();
  if (token) {
    adjust({ token: null });
    signIn(token);
  }
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
  const { title, project, content } = !session.token ? signInPage() : run ? runPage(run) : runsPage();
  document.title = `${title} · Fanfold`;
  patch(
    root,
    h(
      "div",
      topBar(project),
      h("main", { "data-key": `page ${session.token ? (run ?? "") : "sign-in"}` }, content),
      notice(),
    ),
  );
  for (const dialog of root.querySelectorAll("dialog:not([open])")) dialog.showModal();
  if (run !== shownRun) scrollTo(0, 0);
  shownRun = run;
}

start(render);

// Airflow shows these pages in a frame. They also work when they are opened alone.
const isFramed = parent !== window;
const pathOf = (url) => url.pathname + url.search + url.hash;
const isPlainClick = (event) => !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
const showBusy = (isBusy) => document.body.classList.toggle("busy", isBusy);

// Airflow's address is this one followed by the frame's own path. Airflow loads the frame whenever that path changes.
const menuEntry = isFramed && parent.location.pathname.match(/^.*?\/plugin\/[^/]+/)[0];
const home = new URL("..", document.currentScript.src);

// History entries that a frame makes are lost with the frame, so every step is made in Airflow's own history.
function pushToAirflow(address) {
  rememberScroll();
  parent.history.pushState(null, "", address);
  parent.dispatchEvent(new PopStateEvent("popstate"));
}

function go(url) {
  if (pathOf(url) === pathOf(location)) location.reload();
  else if (isFramed) pushToAirflow(menuEntry + pathOf(url));
  else location.assign(url);
}

function rememberScroll() {
  parent.history.replaceState({ ...parent.history.state, frame: { url: location.href, scrollY } }, "");
}

function logIn() {
  // A frame may not send Airflow elsewhere. Airflow goes to the login by itself when it loads, and comes back here.
  if (isFramed) parent.location.reload();
  else location.replace(new URL(`../api/v2/auth/login?${new URLSearchParams({ next: pathOf(location) })}`, home));
}

// A plain download that fails shows nothing at all.
async function download(url) {
  showBusy(true);
  try {
    const answer = await fetch(url);
    if (answer.status === 401) return logIn();
    if (!answer.ok) return go(url);
    const file = document.createElement("a");
    file.href = URL.createObjectURL(await answer.blob());
    file.download = answer.headers.get("Content-Disposition").split('"')[1];
    file.click();
    URL.revokeObjectURL(file.href);
  } catch {
    const notice = Object.assign(document.createElement("p"), { className: "notice problem", role: "alert" });
    notice.textContent = "The download broke off, and nothing was saved. Try again.";
    document.querySelector("main").prepend(notice);
    notice.scrollIntoView();
  } finally {
    showBusy(false);
  }
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || !isPlainClick(event)) return;
  event.preventDefault();
  const url = new URL(link.getAttribute("href"), location);
  if (link.hasAttribute("download")) download(url);
  else if (isFramed && link.hasAttribute("data-airflow")) pushToAirflow(url);
  else go(url);
});

addEventListener("submit", (event) => {
  event.preventDefault();
  const url = new URL(event.target.action);
  url.search = new URLSearchParams([...new FormData(event.target)].filter(([, value]) => value));
  go(url);
});

// The browser shows no sign that a frame is loading.
addEventListener("beforeunload", () => showBusy(true));
// A page that the browser kept for Back may offer a dataset that has been read since.
addEventListener("pageshow", (event) => event.persisted && location.reload());

if (document.documentElement.dataset.status === "401") logIn();

if (isFramed) {
  const airflow = parent.document.documentElement;
  const followTheme = () => (document.documentElement.style.colorScheme = airflow.style.colorScheme);
  const themeObserver = new MutationObserver(followTheme);
  themeObserver.observe(airflow, { attributeFilter: ["style"] });
  followTheme();

  // The menu entry's address holds no path for the frame, so Airflow would leave the frame as it is.
  const followMenu = (event) => {
    if (event.target.closest("a")?.pathname !== menuEntry || !isPlainClick(event)) return;
    event.preventDefault();
    go(home);
  };
  const followBareAddress = () => {
    if (parent.location.pathname === menuEntry && pathOf(location) !== pathOf(home)) location.replace(home);
  };
  const leaving = new AbortController();
  parent.addEventListener("click", followMenu, { capture: true, signal: leaving.signal });
  parent.addEventListener("popstate", followBareAddress, { signal: leaving.signal });
  addEventListener("pagehide", () => {
    leaving.abort();
    themeObserver.disconnect();
  });

  addEventListener("scrollend", rememberScroll);
  addEventListener("load", () => {
    const remembered = parent.history.state?.frame;
    if (remembered?.url === location.href) scrollTo(0, remembered.scrollY);
  });
}

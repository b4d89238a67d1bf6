// The browser shows no sign that a frame is loading, and the first dataset to be explained can take a while.
addEventListener("beforeunload", () => document.body.classList.add("busy"));
addEventListener("pageshow", () => document.body.classList.remove("busy"));

// Airflow shows the page in a frame. Opened alone, it follows the system's theme.
if (parent !== window) {
  const airflow = parent.document.documentElement;
  const followTheme = () => (document.documentElement.style.colorScheme = airflow.style.colorScheme);
  const observer = new MutationObserver(followTheme);
  observer.observe(airflow, { attributeFilter: ["style"] });
  addEventListener("pagehide", () => observer.disconnect());
  followTheme();

  // A link to one of Airflow's own pages goes through its router; followed plainly, it would open in the frame.
  addEventListener("click", (event) => {
    const link = event.target.closest("a[data-airflow]");
    if (link && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      parent.history.pushState(null, "", link.href);
      parent.dispatchEvent(new PopStateEvent("popstate"));
    }
  });
}

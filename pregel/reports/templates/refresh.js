// Replaces the page's content every second until the run is over. The server has escaped all text.
async function refresh() {
  if (document.querySelector("main").dataset.over) return;
  try {
    const response = await fetch(location.pathname);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    document.querySelector("main").replaceWith(page.querySelector("main"));
    document.title = page.title;
  } catch {
    document.querySelector("#state").textContent = "not answering";
  }
  setTimeout(refresh, 1000);
}
setTimeout(refresh, 1000);

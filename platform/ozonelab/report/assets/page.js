const PRINT_WIDTH = 1000; // of the page's column, as in the style sheet
const PRINT_GAP = 32;
const charts = [...document.querySelectorAll(".chart")];
const touched = matchMedia("(pointer: coarse), (max-width: 700px)");

async function unpack(figure) {
  const bytes = Uint8Array.from(atob(figure.querySelector(".packed").textContent), (letter) => letter.charCodeAt(0));
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

// A chart's first view is not packed, because printing cannot wait for anything.
function viewOf(figure) {
  figure.view ??= JSON.parse(figure.querySelector(".first").textContent);
  return structuredClone(figure.view);
}

function draw(figure, width) {
  const view = viewOf(figure);
  const plot = figure.querySelector(".plot");
  plot.style.height = `${view.layout.height}px`;
  plot.style.minWidth = `${width ? 0 : (view.minWidth ?? 0)}px`;
  figure.querySelector(".note").textContent = view.note;
  const layout = { ...view.layout, template: TEMPLATE };
  if (width) layout.width = width;
  if (touched.matches) layout.dragmode = false; // a swipe scrolls the page
  const config = { displayModeBar: false, responsive: !width, doubleClick: "autosize", showTips: false };
  Plotly.newPlot(plot, view.data, layout, config);
  figure.classList.add("drawn");
}

async function choose(figure) {
  figure.views ??= unpack(figure);
  figure.view = (await figure.views).views[figure.querySelector("select").selectedIndex];
  draw(figure);
}

function svg(figure) {
  const view = viewOf(figure);
  const escaper = document.createElement("p"); // Plotly reads text as HTML
  escaper.textContent = [figure.querySelector("h3").textContent, view.choice].filter(Boolean).join(": ");
  const title = { text: escaper.innerHTML, x: 0.01, y: 0.99, yref: "container", yanchor: "top", automargin: true, pad: { t: 6, b: 6 }, font: { size: 14 } };
  const size = { width: Math.max(figure.querySelector(".plot").clientWidth, view.minWidth ?? 0, 640), height: view.layout.height + 30 };
  const layout = { ...view.layout, ...size, title, template: TEMPLATE };
  return Plotly.toImage({ data: view.data, layout }, { format: "svg", ...size, imageDataOnly: true });
}

function fileName(figure) {
  const menu = figure.querySelector("select");
  if (!menu) return figure.id;
  const slugs = [...menu.options].map((option) => option.text.toLowerCase().match(/[\p{L}\p{N}]+/gu)?.join("-") ?? "");
  const slug = slugs[menu.selectedIndex];
  const distinct = slug && slugs.indexOf(slug) === slugs.lastIndexOf(slug);
  return [figure.id, slug, distinct ? "" : menu.selectedIndex + 1].filter(Boolean).join("-");
}

const dialog = document.querySelector("dialog");
dialog.querySelector("button").onclick = () => dialog.close();

async function save(figure, ending) {
  const text = ending === "svg" ? await svg(figure) : (await unpack(figure))[ending];
  // A sandboxed frame, such as MLflow's artifact viewer, may not start a download.
  if (window.origin === "null" && window.self !== window.top) {
    dialog.querySelector("textarea").value = text;
    dialog.showModal();
    dialog.querySelector("textarea").select();
    return;
  }
  const link = document.createElement("a");
  // Without the byte-order mark, Excel does not read a CSV file as UTF-8.
  link.href = URL.createObjectURL(new Blob([ending === "csv" ? "\ufeff" : "", text]));
  link.download = `${fileName(figure)}.${ending}`;
  link.click();
}

const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      draw(target);
    }
  },
  { rootMargin: "400px" },
);
for (const figure of charts) {
  watcher.observe(figure);
  figure.querySelector("select")?.addEventListener("change", () => choose(figure));
}
for (const button of document.querySelectorAll("[data-save]")) {
  button.onclick = () => save(button.closest("figure"), button.dataset.save);
}
for (const button of document.querySelectorAll("[data-section]")) {
  button.onclick = () => {
    const section = document.getElementById(button.dataset.section);
    section.focus({ preventScroll: true }); // so that Tab goes on from there
    section.scrollIntoView();
  };
}

// Paper has one width, whatever the window's: every chart is drawn for it, and a wide table shrinks to it.
addEventListener("beforeprint", () => {
  watcher.disconnect();
  document.body.classList.add("paper");
  for (const figure of charts) draw(figure, figure.classList.contains("half") ? (PRINT_WIDTH - PRINT_GAP) / 2 : PRINT_WIDTH);
  for (const table of document.querySelectorAll("table")) {
    table.style.zoom = "";
    const needed = table.offsetWidth;
    if (needed > PRINT_WIDTH) table.style.zoom = (0.96 * PRINT_WIDTH) / needed;
  }
});
addEventListener("afterprint", () => {
  document.body.classList.remove("paper");
  for (const table of document.querySelectorAll("table")) table.style.zoom = "";
  for (const figure of charts) watcher.observe(figure);
});
document.querySelector("[data-print]").onclick = () => window.print();

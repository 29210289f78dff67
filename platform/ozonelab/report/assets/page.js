const AXIS = { automargin: true, gridcolor: "#eceff2", linecolor: "#c5ccd3", showline: true, zeroline: false, ticklabelstandoff: 4, title: { standoff: 10 } };
const TEMPLATE = {
  layout: {
    font: { family: "Helvetica, Arial, sans-serif", size: 12, color: "#1f2933" },
    margin: { l: 60, r: 20, t: 16, b: 48 },
    xaxis: AXIS,
    yaxis: AXIS,
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: { namelength: -1 },
    hovermode: "closest",
  },
};

async function unpack(figure) {
  const bytes = Uint8Array.from(atob(figure.querySelector("script").textContent), (letter) => letter.charCodeAt(0));
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

async function draw(figure) {
  figure.views ??= unpack(figure);
  const view = (await figure.views)[figure.querySelector("select")?.selectedIndex ?? 0];
  const plot = figure.querySelector(".plot");
  plot.style.height = `${view.layout.height}px`;
  plot.style.minWidth = `${view.minWidth ?? 0}px`;
  figure.querySelector(".note").textContent = view.note;
  const config = { displayModeBar: false, responsive: true, doubleClick: "autosize", showTips: false };
  await Plotly.newPlot(plot, view.data, { ...view.layout, template: TEMPLATE }, config);
  figure.classList.add("drawn");
}

async function svg(figure) {
  if (!figure.classList.contains("drawn")) await draw(figure);
  const plot = figure.querySelector(".plot");
  return Plotly.toImage(plot, { format: "svg", width: plot.clientWidth, height: plot.clientHeight, imageDataOnly: true });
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
  link.download = `${figure.id}.${ending}`;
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
const charts = [...document.querySelectorAll(".chart")];
for (const figure of charts) {
  watcher.observe(figure);
  figure.querySelector("select")?.addEventListener("change", () => draw(figure));
}
for (const button of document.querySelectorAll("[data-save]")) {
  button.onclick = () => save(button.closest("figure"), button.dataset.save);
}
for (const button of document.querySelectorAll("[data-section]")) {
  button.onclick = () => document.getElementById(button.dataset.section).scrollIntoView();
}
document.querySelector("[data-print]").onclick = async () => {
  for (const figure of charts.filter((chart) => !chart.classList.contains("drawn"))) await draw(figure);
  window.print();
};

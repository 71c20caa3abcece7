// Unpacks Plotly and the figures, and draws one chart at a time, so that the page can be read meanwhile.

function unpacked(id) {
  const bytes = Uint8Array.from(atob(document.getElementById(id).textContent), (each) => each.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

try {
  const [library, json] = await Promise.all([unpacked("plotly"), unpacked("figures")]);
  document.head.append(Object.assign(document.createElement("script"), { textContent: library }));
  const { figures, config } = JSON.parse(json);
  const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom"; // a finger scrolls the page
  const axes = {};
  function draw(chart) {
    const isCurve = "seconds" in chart.dataset;
    const { data, layout } = figures[isCurve && axes.along === "seconds" ? chart.dataset.seconds : chart.dataset.figure];
    return Plotly.react(chart, data, { ...(isCurve ? scaled(layout, axes) : layout), dragmode }, config);
  }
  async function drawWithin(part) {
    for (const chart of part.querySelectorAll("[data-figure]:not(details:not([open]) *)")) {
      await draw(chart);
      await new Promise((resume) => setTimeout(resume));
    }
  }
  const learning = document.getElementById("learning");
  learning?.querySelector(".bar").append(axisChoices(axes, () => drawWithin(learning)));
  for (const chart of document.querySelectorAll("[data-seconds]")) chart.parentNode.prepend(saveButtons(chart, chart.ariaLabel));
  for (const folded of document.querySelectorAll("details.run")) folded.ontoggle = () => drawWithin(folded);
  for (const link of document.querySelectorAll(".overview a")) {
    link.onclick = () => document.querySelector(link.hash).closest("details")?.setAttribute("open", "");
  }
  await drawWithin(document);
  document.body.classList.add("drawn");
} catch (error) {
  document.getElementById("fault").hidden = false;
  throw error;
}

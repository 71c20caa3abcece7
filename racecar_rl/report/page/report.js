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
  for (const chart of document.querySelectorAll("[data-figure]")) {
    const { data, layout } = figures[chart.dataset.figure];
    await Plotly.newPlot(chart, data, { ...layout, dragmode }, config);
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.classList.add("drawn");
} catch (error) {
  document.getElementById("fault").hidden = false;
  throw error;
}

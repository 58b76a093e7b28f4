"use strict";
(() => {
  const byId = (id) => document.getElementById(id);
  const film = JSON.parse(byId("film").textContent);
  const [scrub, screen] = [byId("scrub"), byId("screen")];
  const ZOOM = 2;
  let timer = null;

  function outline(pen, [left, top, right, bottom], width, dashes) {
    const box = [left - 1.5, top - 1.5, right - left + 3, bottom - top + 3].map((x) => x * ZOOM);
    pen.setLineDash(dashes);
    // Black under white shows on any colour.
    for (const [colour, extra] of [["black", 2], ["white", 0]]) {
      pen.strokeStyle = colour;
      pen.lineWidth = width + extra;
      pen.strokeRect(...box);
    }
  }

  function draw(still) {
    const image = new Image();
    image.onload = () => {
      if (still !== film.stills[scrub.value]) return;
      [screen.width, screen.height] = [image.width * ZOOM, image.height * ZOOM];
      const pen = screen.getContext("2d");
      pen.imageSmoothingEnabled = false;
      pen.drawImage(image, 0, 0, screen.width, screen.height);
      const most = Math.max(1e-9, ...still.boxes.map((box) => Math.abs(box[4])));
      for (const box of still.boxes) outline(pen, box, 0.5 + (3 * Math.abs(box[4])) / most, []);
      if (still.moved) outline(pen, still.moved, 1.5, [4, 3]);
      screen.dataset.step = still.step;
    };
    image.src = still.screen;
  }

  function show(index) {
    scrub.value = index;
    const still = film.stills[scrub.value];
    const verdict = still.agent === still.tree ? "They agree." : "They disagree.";
    byId("actions").textContent =
      `Step ${still.step}: the agent took ${still.agent}, and the tree takes ${still.tree}. ${verdict}`;
    byId("path").replaceChildren(
      ...film.paths[still.path].map(([phrase, about]) => {
        const item = document.createElement("li");
        const sprite = film.sprites[about];
        if (sprite) item.append(Object.assign(new Image(), { src: sprite, alt: "" }));
        item.append(phrase);
        return item;
      }),
    );
    byId("reasons").textContent = still.reasons && `Shapley values: ${still.reasons}.`;
    byId("counterfactual").textContent = still.counterfactual;
    screen.hidden = !still.screen;
    if (still.screen) draw(still);
  }

  function seek(direction) {
    let index = Number(scrub.value) + direction;
    while (film.stills[index] && film.stills[index].agent === film.stills[index].tree) index += direction;
    if (film.stills[index]) show(index);
  }

  function toggle() {
    const advance = () => (scrub.value === scrub.max ? toggle() : show(Number(scrub.value) + 1));
    timer = timer ? clearInterval(timer) : setInterval(advance, 1000 / 15);
    byId("play").textContent = timer ? "Pause" : "Play";
  }

  scrub.max = film.stills.length - 1;
  scrub.oninput = () => show(scrub.value);
  byId("play").onclick = toggle;
  byId("previous").onclick = () => seek(-1);
  byId("next").onclick = () => seek(1);
  document.addEventListener("keydown", (event) => {
    const direction = { n: 1, p: -1 }[event.key.toLowerCase()];
    if (direction && !(event.ctrlKey || event.metaKey || event.altKey)) seek(direction);
  });
  show(film.first);
})();

"use strict";

function sortable(table) {
  const heads = [...table.tHead.rows[0].cells];
  const body = table.tBodies[0];
  heads.forEach((head, column) => {
    head.addEventListener("click", () => {
      const flipped = { ascending: "descending", descending: "ascending" }[head.getAttribute("aria-sort")];
      const order = flipped ?? head.dataset.first;
      const sign = order === "ascending" ? 1 : -1;
      const compare = (a, b) => {
        if (a.dataset.value === undefined) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
        const missing = (a.dataset.value === "") - (b.dataset.value === "");
        return missing || sign * (a.dataset.value - b.dataset.value);
      };
      body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column])));
      heads.forEach((other) => other.removeAttribute("aria-sort"));
      head.setAttribute("aria-sort", order);
    });
  });
}

function toggle(video) {
  if (!video.paused) return video.pause();
  video.play().catch((error) => {
    if (error.name !== "AbortError") throw error; // paused again before it began
  });
}

function seek(video, seconds) {
  if (video.preload === "none") {
    video.preload = "auto";
    video.removeAttribute("poster");
  }
  video.currentTime = seconds;
}

// Stands in for the browser's own controls, which would cover the picture. `show` is called whenever time moves.
function control(root, show) {
  const [video, button] = [root.querySelector("video"), root.querySelector(".play")];
  const tick = () => {
    button.textContent = video.paused ? "Play" : "Pause";
    show();
    if (!video.paused) requestAnimationFrame(tick);
  };
  video.addEventListener("play", tick);
  for (const target of [video, button]) target.addEventListener("click", () => toggle(video));
}

function moment(figure) {
  const [video, slider] = [figure.querySelector("video"), figure.querySelector("input")];
  control(figure, () => (slider.value = video.currentTime));
  slider.addEventListener("input", () => {
    video.pause();
    seek(video, slider.valueAsNumber);
  });
}

function viewer(root) {
  const video = root.querySelector("video");
  if (!video) return;
  const timelines = [...root.querySelectorAll("[data-film]")];
  const length = (timeline) => Number(timeline.getAttribute("aria-valuemax"));
  let current = timelines[0];

  const show = () => {
    current.classList.add("playing");
    current.setAttribute("aria-valuenow", video.currentTime.toFixed(2));
    root.querySelector("output").textContent = `${video.currentTime.toFixed(2)} s`;
    current.querySelector(".now").style.left = `${(100 * video.currentTime) / length(current)}%`;
  };
  const go = (timeline, seconds) => {
    if (timeline !== current) {
      current.classList.remove("playing");
      current = timeline;
      video.src = timeline.dataset.film;
      root.querySelector(".player h3").textContent = timeline.parentElement.querySelector("h3 span").textContent;
    }
    seek(video, Math.min(Math.max(seconds, 0), length(timeline)));
    show();
  };

  control(root, show);
  for (const timeline of timelines) {
    timeline.addEventListener("click", (event) => {
      const box = timeline.getBoundingClientRect();
      go(timeline, ((event.clientX - box.left) / box.width) * length(timeline));
    });
    timeline.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -0.25, ArrowRight: 0.25, " ": 0, Enter: 0 }[event.key];
      if (step === undefined) return;
      event.preventDefault();
      go(timeline, (timeline === current ? video.currentTime : 0) + step);
      if (step === 0) toggle(video);
    });
  }
}

document.querySelectorAll("table.board").forEach(sortable);
document.querySelectorAll(".moment").forEach(moment);
document.querySelectorAll(".viewer").forEach(viewer);

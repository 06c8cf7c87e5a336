// The page for one captioned video.

const FEW_CONCEPTS = 8;

const player = new Player();
const timeline = new Timeline(player);

function thumbnail(step) {
  const src = `data:image/jpeg;base64,${step.thumbnail}`;
  return step.thumbnail && Object.assign(element("img", "thumbnail"), { src, alt: "" });
}

function conceptRow({ word, percent }) {
  const canvas = Object.assign(element("canvas", "heat"), { width: percent.length, height: 1 });
  const pen = canvas.getContext("2d");
  pen.fillStyle = getComputedStyle(document.body).getPropertyValue("--heat");
  percent.forEach((value, column) => {
    pen.globalAlpha = value / 100;
    pen.fillRect(column, 0, 1, 1);
  });
  canvas.style.width = `${(100 * DATA.duration) / timeline.duration}%`;
  const reading = element("span", "muted");
  player.onTime((time) => {
    const column = Math.floor((time / DATA.duration) * percent.length);
    reading.textContent = `${percent[column] ?? percent.at(-1)}%`;
  });
  const row = timeline.row(element("span", "word", word), canvas);
  row.firstChild.append(reading);
  row.title = word;
  return row;
}

function showConcepts() {
  const rows = DATA.concepts.map(conceptRow);
  const more = byId("more-concepts");
  const expand = (all) => {
    byId("concepts").replaceChildren(...(all ? rows : rows.slice(0, FEW_CONCEPTS)));
    more.setAttribute("aria-expanded", all);
    more.textContent = all ? "Show fewer" : `Show all ${rows.length}`;
  };
  more.hidden = rows.length <= FEW_CONCEPTS;
  more.addEventListener("click", () => expand(more.getAttribute("aria-expanded") === "false"));
  expand(false);
}

byId("subtitle").textContent = `${DATA.steps.length} step${DATA.steps.length === 1 ? "" : "s"} · ${clock(DATA.duration)}`;
timeline.show(DATA.duration, [{ name: "Steps", steps: DATA.steps }]);
new StepList(player).show(
  DATA.steps.map((step) => ({
    step,
    picture: thumbnail(step),
    content: [element("span", "sentence", step.sentence), stepFacts(step)],
  })),
);
if (DATA.concepts.length) showConcepts();
player.load(DATA.media);

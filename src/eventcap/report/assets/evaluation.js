// The evaluation page. Only one page of the table and one video's steps are in the document at a time.

const PAGE_ROWS = 8;
const THUMBNAIL_HEIGHT = 120;
const COLUMNS = [
  { name: "Video", value: (video) => video.id },
  ...Object.entries(DATA.scores).map(([key, name]) => ({ key, name, digits: 1, value: (video) => video.scores[key] })),
  ...Object.entries(DATA.verdicts)
    .filter(([key]) => key !== "matched")
    .map(([key, [name]]) => ({ name, digits: 0, worstFirst: -1, value: (video) => video.counts[key] ?? 0 })),
];

const table = { column: COLUMNS.find(({ key }) => key === "f1") ?? COLUMNS[0], direction: 1, page: 0, videos: [] };
const player = new Player(drawThumbnails);
const timeline = new Timeline(player);
const stepList = new StepList(player);
let chosen;
let entries = [];
let sampler;

function sortVideos() {
  const { value } = table.column;
  const wanted = byId("search").value.trim().toLowerCase();
  const unscored = (video) => value(video) === null;
  const order = (a, b) => (value(a) > value(b)) - (value(a) < value(b));
  table.videos = DATA.videos
    .filter((video) => video.id.toLowerCase().includes(wanted))
    .sort((a, b) => unscored(a) - unscored(b) || table.direction * order(a, b));
  for (const column of COLUMNS) {
    const direction = table.direction > 0 ? "ascending" : "descending";
    column.header.setAttribute("aria-sort", column === table.column ? direction : "none");
  }
  showPage(0);
}

function header(column) {
  const button = element("button", "", column.name);
  button.addEventListener("click", () => {
    table.direction = column === table.column ? -table.direction : (column.worstFirst ?? 1);
    table.column = column;
    sortVideos();
  });
  column.header = Object.assign(element("th", "", button), { scope: "col" });
  return column.header;
}

function showPage(page) {
  const [first, total] = [page * PAGE_ROWS, table.videos.length];
  if (page < 0 || (page > 0 && first >= total)) return;
  const shown = table.videos.slice(first, first + PAGE_ROWS);
  table.page = page;
  byId("rows").replaceChildren(...shown.map(videoRow));
  byId("range").textContent = total ? `${first + 1}–${first + shown.length} of ${total}` : "No such video";
  byId("previous").setAttribute("aria-disabled", page === 0);
  byId("next").setAttribute("aria-disabled", first + PAGE_ROWS >= total);
}

function videoRow(video) {
  const cells = COLUMNS.slice(1).map(({ value, digits }) => element("td", "", value(video)?.toFixed(digits) ?? "–"));
  const name = Object.assign(element("th", "", element("button", "", video.id)), { scope: "row", title: video.id });
  const row = element("tr", "", name, ...cells);
  row.setAttribute("aria-current", video === chosen);
  row.addEventListener("click", () => {
    for (const other of byId("rows").children) other.setAttribute("aria-current", other === row);
    choose(video);
    byId("chosen").focus({ preventScroll: true });
    byId("chosen").scrollIntoView();
  });
  return row;
}

function choose(video) {
  chosen = video;
  byId("chosen").textContent = video.id;
  const side = (name) =>
    video.findings.filter((finding) => finding[name]).map((finding) => ({ ...finding[name], verdict: finding.verdicts[0] }));
  timeline.show(video.duration, [
    { name: "Predicted", steps: side("predicted") },
    { name: "Truth", steps: side("truth") },
  ]);
  entries = video.findings.map(findingEntry);
  filterSteps();
  video.media ??= { name: video.id, problem: "has no video file in this report" };
  player.load(video.media);
}

function filterSteps() {
  const wanted = byId("filter").value;
  stepList.show(entries.filter(({ verdicts }) => !wanted || verdicts.includes(wanted)));
}

function findingEntry({ predicted, truth, tiou, verdicts, differing }) {
  const marked = (word) => (differing.includes(word) ? element("mark", "", word) : word);
  const side = (name, step) => {
    const sentence = step && element("span", "sentence", ...step.sentence.split(/([\p{L}\p{N}_]+)/u).map(marked));
    return step && element("span", "side", element("span", "muted", name), element("span", "", sentence, stepFacts(step)));
  };
  const badges = verdicts.map((key) => element("span", `verdict ${key}`, DATA.verdicts[key][0]));
  const overlap = predicted && truth && element("span", "muted", `tIoU ${tiou.toFixed(2)}`);
  return {
    verdicts,
    step: predicted ?? truth,
    picture: Object.assign(element("canvas", "thumbnail"), { hidden: true }),
    content: [element("span", "facts", ...badges, overlap), side("Predicted", predicted), side("Truth", truth)],
  };
}

// Thumbnails for every video of a large set would take minutes to make, so a second player takes them when needed.
async function drawThumbnails(src) {
  const video = (sampler = Object.assign(element("video"), { src, muted: true }));
  const [forVideo, origin] = [chosen, player.origin];
  const next = (name) => new Promise((resolve) => video.addEventListener(name, resolve, { once: true }));
  const wanted = entries;
  await next("loadeddata");
  for (const { step, picture } of wanted) {
    if (sampler !== video || chosen !== forVideo) break;
    video.currentTime = origin + (step.start + step.end) / 2;
    await next("seeked");
    const width = (THUMBNAIL_HEIGHT * video.videoWidth) / video.videoHeight;
    Object.assign(picture, { width, height: THUMBNAIL_HEIGHT, hidden: false });
    picture.getContext("2d").drawImage(video, 0, 0, width, THUMBNAIL_HEIGHT);
  }
  video.removeAttribute("src");
  video.load(); // frees the decoder
}

byId("columns").append(...COLUMNS.map(header));
byId("search").addEventListener("input", sortVideos);
byId("filter").addEventListener("change", filterSteps);
byId("previous").addEventListener("click", () => showPage(table.page - 1));
byId("next").addEventListener("click", () => showPage(table.page + 1));
sortVideos();
byId("view").hidden = !table.videos.length;
if (table.videos.length) choose(table.videos[0]);
showPage(0);

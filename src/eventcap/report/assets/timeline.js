// Named tracks of steps on one time axis.

const MOST_LANES = 8;
const MOST_SENTENCES = 3;
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800];

class Timeline {
  duration = 1;
  #node = byId("timeline");
  #player;
  #bars = [];

  constructor(player) {
    this.#player = player;
    const stride = () => Math.max(1, this.duration / 100);
    const starts = () => this.#bars.map(({ step }) => step.start);
    const forward = () => this.#seek(player.time + stride());
    const back = () => this.#seek(player.time - stride());
    onKeys(this.#node, {
      ArrowRight: forward,
      ArrowUp: forward,
      ArrowLeft: back,
      ArrowDown: back,
      PageDown: () => this.#seek(Math.min(...starts().filter((start) => start > player.time + SEEK_SLACK))),
      PageUp: () => this.#seek(Math.max(...starts().filter((start) => start < player.time - 1))),
      Home: () => this.#seek(0),
      End: () => this.#seek(this.duration),
      " ": () => player.toggle(),
    });
    player.onTime((time) => this.#follow(time));
  }

  // tracks: [{ name, steps }]. The first track's sentences are spelt out as they play.
  show(duration, tracks) {
    this.duration = Math.max(duration, ...tracks.flatMap(({ steps }) => steps.map((step) => step.end))) || 1;
    this.#bars = [];
    const rows = tracks.map(({ name, steps }, index) => this.row(name, this.#lanes(steps, index === 0)));
    this.#node.replaceChildren(...rows, this.row("", this.#axis()));
    this.#node.setAttribute("aria-valuemax", Math.round(this.duration));
  }

  // A named strip that lines up with the axis, carries the playhead and seeks on click.
  row(name, content) {
    const strip = element("div", "strip", content);
    strip.addEventListener("click", (event) => {
      const { left, width } = strip.getBoundingClientRect();
      this.#seek(((event.clientX - left) / width) * this.duration);
    });
    return element("div", "row", element("span", "name", name), strip);
  }

  #percent(seconds) {
    return `${(100 * seconds) / this.duration}%`;
  }

  #seek(seconds) {
    this.#player.seek(Math.min(Math.max(seconds, 0), this.duration));
  }

  // Overlapping steps go to the first lane that is free.
  #lanes(steps, spoken) {
    const lanes = [{ node: element("div", "lane"), end: 0 }];
    for (const step of steps.toSorted((a, b) => a.start - b.start)) {
      let lane = lanes.find(({ end }) => end <= step.start);
      if (!lane && lanes.length < MOST_LANES) lanes.push((lane = { node: element("div", "lane"), end: 0 }));
      lane ??= lanes.at(-1);
      const bar = element("div", `bar ${step.verdict ?? ""}`);
      bar.style.left = this.#percent(step.start);
      bar.style.width = this.#percent(step.end - step.start);
      bar.title = `${clock(step.start)} ${step.sentence}`;
      lane.node.append(bar);
      lane.end = step.end;
      this.#bars.push({ step, bar, spoken });
    }
    return element("div", "", ...lanes.map(({ node }) => node));
  }

  #axis() {
    const every = TICK_SECONDS.find((tick) => tick * 5 >= this.duration) ?? Math.ceil(this.duration / 18000) * 3600;
    const axis = element("div", "axis");
    for (let time = 0; time < 0.9 * this.duration; time += every) {
      axis.appendChild(element("span", "", clock(time))).style.left = this.#percent(time);
    }
    return axis;
  }

  #follow(time) {
    const position = `${clock(time)} of ${clock(this.duration)}`;
    byId("clock").textContent = position;
    this.#node.setAttribute("aria-valuenow", Math.round(time));
    this.#node.setAttribute("aria-valuetext", position);
    this.#node.closest(".stage").style.setProperty("--playhead", this.#percent(Math.min(time, this.duration)));
    const playing = this.#bars.filter(({ step, bar }) => bar.classList.toggle("playing", isPlaying(step, time)));
    const sentences = playing.filter(({ spoken }) => spoken).map(({ step }) => step.sentence);
    byId("now").textContent = [...new Set(sentences)].slice(-MOST_SENTENCES).join(" · ");
  }
}

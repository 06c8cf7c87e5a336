// The player owns the current time, so the rest of the page works the same when there is no video.

class Player {
  time = 0;
  #video = byId("player");
  #listeners = [];
  #media = null;
  #urls = new Map(); // by media: embedded videos once decoded, and files that the reader chose
  #picked = new Map(); // by file name, so that one choice can serve many videos

  constructor(onSource = () => {}) {
    const video = this.#video;
    video.addEventListener("timeupdate", () => video.readyState && this.#moveTo(video.currentTime - this.origin));
    video.addEventListener("loadedmetadata", () => {
      if (!video.videoWidth) return this.#explain("has a picture that this browser cannot play");
      this.seek(this.time);
      onSource(video.src);
    });
    video.addEventListener("error", () => this.#explain("has moved, or this browser cannot play it"));
    byId("picker").addEventListener("change", ({ target }) => {
      for (const file of target.files) this.#picked.set(file.name, URL.createObjectURL(file));
      if (target.files.length === 1) this.#urls.set(this.#media, this.#picked.get(target.files[0].name));
      target.value = "";
      this.#open();
    });
  }

  get origin() {
    return this.#media.origin ?? 0;
  }

  load(media) {
    this.#media = media;
    if (media.base64 && !this.#urls.has(media)) {
      const text = atob(media.base64);
      const bytes = new Uint8Array(text.length);
      for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
      this.#urls.set(media, URL.createObjectURL(new Blob([bytes])));
    }
    this.#open();
    this.#moveTo(0);
  }

  onTime(listener) {
    this.#listeners.push(listener);
  }

  seek(seconds) {
    if (this.#video.readyState) this.#video.currentTime = seconds + this.origin;
    this.#moveTo(seconds);
  }

  toggle() {
    if (!this.#video.paused) this.#video.pause();
    else if (this.#video.readyState) this.#video.play().catch(() => {}); // rejected if paused again at once
  }

  #open() {
    const url = this.#urls.get(this.#media) ?? this.#picked.get(this.#media.name) ?? this.#media.link;
    if (!url) return this.#explain(this.#media.problem);
    this.#video.src = url;
    this.#video.hidden = false;
    byId("notice").hidden = true;
  }

  #explain(problem) {
    this.#video.removeAttribute("src");
    this.#video.load();
    this.#video.hidden = true;
    byId("notice").hidden = false;
    byId("problem").textContent = `${this.#media.name} ${problem}.`;
  }

  #moveTo(seconds) {
    this.time = Math.max(0, seconds);
    for (const listener of this.#listeners) listener(this.time);
  }
}

// A browser may land a hair before the time that it was asked for.
const SEEK_SLACK = 0.01;
const isPlaying = (step, time) => step.start <= time + SEEK_SLACK && time + SEEK_SLACK < step.end;

// The list of steps. It is one stop for the Tab key, however long it is.

class StepList {
  #node = byId("steps");
  #player;
  #items = [];
  #current;

  constructor(player) {
    this.#player = player;
    const focus = (item) => item?.querySelector("button")?.focus();
    onKeys(this.#node, {
      ArrowDown: ({ target }) => focus(target.parentNode.nextSibling),
      ArrowUp: ({ target }) => focus(target.parentNode.previousSibling),
      Home: () => focus(this.#node.firstChild),
      End: () => focus(this.#node.lastChild),
    });
    this.#node.addEventListener("focusin", ({ target }) => {
      if (target === this.#node) return;
      for (const { button } of this.#items) button.tabIndex = button === target ? 0 : -1;
    });
    player.onTime((time) => this.#follow(time));
  }

  // entries: [{ step, picture, content }]
  show(entries) {
    this.#items = entries.map(({ step, picture, content }, index) => {
      const button = element("button", "step", picture, element("span", "content", ...content));
      button.tabIndex = index ? -1 : 0;
      button.addEventListener("click", () => this.#player.seek(step.start));
      return { step, button };
    });
    const rows = this.#items.map(({ button }) => element("li", "", button));
    this.#node.replaceChildren(...(rows.length ? rows : [element("li", "empty muted", "No steps to show.")]));
    this.#node.scrollTop = 0;
    this.#follow(this.#player.time);
  }

  #follow(time) {
    let current;
    for (const { step, button } of this.#items) {
      const playing = isPlaying(step, time);
      button.setAttribute("aria-current", playing);
      if (playing) current = button;
    }
    const clicked = this.#node.querySelector('[aria-current="true"]:focus');
    if (current && current !== this.#current && !clicked && time > 0) this.#reveal(current);
    this.#current = current;
  }

  // Scrolls the list alone: scrollIntoView would also move the page away from the player.
  #reveal(button) {
    const [list, item] = [this.#node.getBoundingClientRect(), button.getBoundingClientRect()];
    if (item.top < list.top) this.#node.scrollTop -= list.top - item.top;
    else if (item.bottom > list.bottom) this.#node.scrollTop += item.bottom - list.bottom;
  }
}

// A step's times, labels and confidence.
function stepFacts(step) {
  return element(
    "span",
    "facts muted",
    element("span", "", `${clock(step.start)} – ${clock(step.end)}`),
    ...step.labels.map((label) => element("span", "label", label)),
    step.score !== null && element("span", "confidence", `${Math.round(100 * step.score)}% confidence`),
  );
}

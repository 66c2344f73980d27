// Completion for the query box, as a WAI-ARIA combobox. Every page works without it.

const MOST_OPTIONS = 12;
const OPEN_QUOTE = /^(?:[^"']|"(?:\\.|[^"\\])*"|'[^']*')*["'][^"']*$/;
const AWAITS_VALUE = /([\w./-]+)\s*(?:[=!<>]=|[=<>~]|\s(?:not\s+)?in\s*\[(?:[^\]]*,)?)\s*$/i;
const AWAITS_TERM = /(?:^|[(,]|(?:^|[\s()])(?:and|or|not)\s)\s*$/i;
const JOINS = [["and", "Both must hold"], ["or", "Either may hold"]];

/** The words that may follow `before`, each as [text, meaning]. */
function expected(before, words) {
  if (OPEN_QUOTE.test(before)) return [];
  const field = before.match(AWAITS_VALUE)?.[1].toLowerCase();
  if (field) return Object.hasOwn(words.values, field) ? words.values[field].map((value) => [value, ""]) : [];
  return AWAITS_TERM.test(before) ? words.terms : JOINS;
}

/** Those that start with `typed` come first, then those that only contain it. */
function matching(candidates, typed) {
  const place = ([text]) => text.toLowerCase().indexOf(typed.toLowerCase());
  return [
    ...candidates.filter((word) => place(word) === 0),
    ...candidates.filter((word) => place(word) > 0 && typed.length > 1),
  ];
}

function element(tag, text, attributes = {}) {
  const made = document.createElement(tag);
  made.textContent = text;
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

class Completion {
  #options = [];
  #active = -1;
  #start = 0;

  constructor(input) {
    this.input = input;
    this.words = JSON.parse(input.dataset.words);
    this.list = element("ul", "", { id: `${input.id}-options`, role: "listbox", "aria-label": "Completions", tabindex: -1 });
    input.after(this.list);
    input.setAttribute("role", "combobox");
    input.setAttribute("aria-autocomplete", "list");
    input.setAttribute("aria-controls", this.list.id);
    this.#show([]);

    input.addEventListener("input", () => this.#suggest({ asked: false }));
    input.addEventListener("keydown", (event) => this.#press(event));
    for (const name of ["blur", "click"]) input.addEventListener(name, () => this.#show([]));
    // The box keeps the focus while an option is clicked.
    this.list.addEventListener("mousedown", (event) => event.preventDefault());
  }

  #suggest({ asked }) {
    const upToCaret = this.input.value.slice(0, this.input.selectionStart);
    const typed = upToCaret.match(/[\w.@-]*$/)[0];
    this.#start = upToCaret.length - typed.length;
    const before = upToCaret.slice(0, this.#start);
    const wanted = asked || typed || AWAITS_VALUE.test(before);
    this.#show(wanted ? matching(expected(before, this.words), typed).slice(0, MOST_OPTIONS) : []);
  }

  #show(options) {
    this.#options = options;
    this.list.replaceChildren(
      ...options.map(([text, meaning], place) => {
        const option = element("li", "", { id: `${this.list.id}-${place}`, role: "option" });
        option.append(element("code", text), element("span", meaning));
        option.addEventListener("click", () => this.#accept(place));
        return option;
      }),
    );
    this.list.hidden = !options.length;
    this.input.setAttribute("aria-expanded", options.length > 0);
    this.#activate(-1);
  }

  #activate(active) {
    this.#active = active;
    [...this.list.children].forEach((option, place) => option.setAttribute("aria-selected", place === active));
    const option = this.list.children[active];
    if (option) this.input.setAttribute("aria-activedescendant", option.id);
    else this.input.removeAttribute("aria-activedescendant");
    option?.scrollIntoView({ block: "nearest" });
  }

  #accept(place) {
    const [text] = this.#options[place];
    const end = this.#start + this.input.value.slice(this.#start).match(/^[\w.@-]*/)[0].length;
    const spaced = /[.(]$/.test(text) || end < this.input.value.length ? text : `${text} `;
    this.input.setRangeText(spaced, this.#start, end, "end");
    this.#show([]);
  }

  #press(event) {
    if (event.isComposing) return;
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      if (!this.#options.length) this.#suggest({ asked: true });
      const count = this.#options.length;
      const next = event.key === "ArrowDown" ? this.#active + 1 : Math.max(this.#active, 0) - 1;
      if (count) this.#activate((next + count) % count);
    } else if ((event.key === "Enter" || event.key === "Tab") && this.#active >= 0) {
      this.#accept(this.#active);
    } else if (event.key === "Escape" && this.#options.length) {
      this.#show([]);
    } else {
      if (["ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key)) this.#show([]);
      return;
    }
    event.preventDefault();
  }
}

const box = document.querySelector("input[data-words]");
if (box) {
  new Completion(box);
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, select")) return;
    event.preventDefault();
    box.focus();
    box.setSelectionRange(box.value.length, box.value.length);
  });
}

// Fetches the typesetter when the first formula appears. Until then a formula shows its source.

/** Milliseconds of one frame to spend on the formulas that had to wait. */
const BUDGET = 10;

type Typeset = (formula: HTMLElement) => void;

let typeset: Typeset | undefined;
let requested = false;
const waiting: HTMLElement[] = [];

export function showFormula(formula: HTMLElement) {
  if (typeset) return typeset(formula);
  waiting.push(formula);
  if (requested) return;
  requested = true;
  import("./typeset").then(
    // Loading is a long task already.
    (loaded) => requestAnimationFrame(() => start(loaded.typeset)),
    // The source is still readable.
    () => start(() => {}),
  );
}

function start(loaded: Typeset) {
  typeset = loaded;
  const deadline = performance.now() + BUDGET;
  // The latest are the likeliest to be in view.
  for (let formula = waiting.pop(); formula; formula = waiting.pop()) {
    loaded(formula);
    if (performance.now() < deadline) continue;
    requestAnimationFrame(() => start(loaded));
    return;
  }
}

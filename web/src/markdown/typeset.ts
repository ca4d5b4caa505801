import katex, { type KatexOptions } from "katex";
import "katex/dist/katex.css";
import { readFormula } from "./formulas";

const REFUSED = [
  // A macro of the formula's own can multiply its length many times over.
  /\\(?:[gex]?def|(?:future)?let|(?:re)?newcommand|providecommand)(?![a-z])/,
  // `alignat` makes as many columns as it is told to. A name that is not plain could spell it.
  /\\begin(?![a-z])(?!\s*\{(?:(?!align(?:ed)?at)[a-zA-Z]+\*?|align(?:ed)?at\*?\}\s*\{\d\d?)\})/,
  // These write to the console.
  /\\(?:(?:err)?message|show)(?![a-z])/,
];
/** More than this would stall the page as it is laid out. */
const MOST_ELEMENTS = 10_000;
/** The block that is being written is redrawn in every frame, with the same formulas. */
const MOST_CACHED = 300;

const OPTIONS: KatexOptions = {
  strict: "ignore",
  maxSize: 20,
  // KaTeX asks before it makes a link, loads a picture or sets an attribute.
  trust() {
    throw new Error("A formula may only draw.");
  },
};

/** KaTeX gives these a `style` attribute, which the page's policy refuses. */
const REPLACEMENTS = {
  "\\pmb": "\\boldsymbol{#1}",
  "\\fcolorbox": "\\@secondoftwo{#1}{\\colorbox{#2}{#3}}",
};

const cache = new Map<string, Element | null>();

/** A formula that scrolls must be within the keyboard's reach. */
const sizes = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (!target.isConnected) sizes.unobserve(target);
    else if (target.scrollWidth > target.clientWidth) target.setAttribute("tabindex", "0");
    else target.removeAttribute("tabindex");
  }
});

/** Replaces a formula's source with its typeset form. One that cannot be typeset is left alone. */
export function typeset(formula: HTMLElement) {
  const written = formula.textContent ?? "";
  if (!cache.has(written)) {
    if (cache.size >= MOST_CACHED) cache.clear();
    cache.set(written, render(written));
  }
  const drawn = cache.get(written);
  if (!drawn) return;
  formula.replaceChildren(drawn.cloneNode(true));
  formula.classList.add("typeset");
  sizes.observe(formula);
}

function render(written: string): Element | null {
  const { tex, display } = readFormula(written);
  if (REFUSED.some((pattern) => pattern.test(tex))) return null;
  const holder = document.createElement("span");
  try {
    // KaTeX writes to `macros`, so each formula has its own.
    katex.render(tex, holder, { ...OPTIONS, displayMode: display, macros: { ...REPLACEMENTS } });
  } catch {
    return null;
  }
  if (holder.querySelectorAll("*").length > MOST_ELEMENTS) return null;
  for (const { style } of holder.querySelectorAll<HTMLElement>("[style*=color]")) fitTheme(style);
  return holder.firstElementChild;
}

/** A model chooses its colours for white paper. */
function fitTheme(style: CSSStyleDeclaration) {
  const { color, backgroundColor } = style;
  if (color && color !== "transparent") {
    const shade = (lightness: string) => `oklch(from ${color} ${lightness} c h)`;
    style.color = `light-dark(${shade("min(l, 0.5)")}, ${shade("max(l, 0.82)")})`;
  }
  if (backgroundColor) {
    style.backgroundColor = `color-mix(in oklab, ${backgroundColor} 20%, transparent)`;
  }
}

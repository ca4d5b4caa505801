import { t } from "../i18n";
import { direction } from "../i18n/direction";
import { copy } from "../ui/clipboard";
import { readFormula } from "./formulas";
import { showFormula } from "./math";

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
) {
  return Object.assign(document.createElement(tag), properties);
}

/** Adds what the page itself contributes to sanitised Markdown. */
export function decorate(nodes: DocumentFragment) {
  // A formula's Latin letters say nothing of the prose around it, so they are set aside meanwhile.
  const formulas = [...nodes.querySelectorAll<HTMLElement>(".math")].map((formula) => {
    const written = formula.textContent ?? "";
    formula.replaceChildren();
    return { formula, written };
  });
  for (const block of nodes.querySelectorAll<HTMLElement>(
    "p, ul, ol, table, blockquote, h1, h2, h3",
  )) {
    const prose = direction(block.textContent ?? "");
    if (prose) block.dir = prose;
  }
  for (const { formula, written } of formulas) frameFormula(formula, written);
  for (const link of nodes.querySelectorAll("a")) {
    Object.assign(link, { target: "_blank", rel: "noopener noreferrer" });
  }
  for (const table of nodes.querySelectorAll("table")) {
    const scroller = element("div", { className: "table", tabIndex: 0 });
    table.replaceWith(scroller);
    scroller.append(table);
  }
  for (const pre of nodes.querySelectorAll("pre")) frameCode(pre);
}

export function languageOf(code: Element | null): string {
  return code?.className.replace("language-", "").toLowerCase() ?? "";
}

function frameFormula(formula: HTMLElement, written: string) {
  Object.assign(formula, { textContent: written, dir: "ltr" });
  if (formula.matches(".unfinished")) return;
  if (readFormula(written).display) {
    formula.classList.add("display");
    // It ends its line already.
    if (formula.nextSibling instanceof HTMLBRElement) formula.nextSibling.remove();
  }
  showFormula(formula);
}

function frameCode(pre: HTMLPreElement) {
  const button = element("button", { type: "button" });
  const label = (copied: boolean) => {
    button.textContent = copied ? t().copied : t().chat.copyCode;
  };
  label(false);
  button.onclick = () => copy(pre.textContent?.replace(/\n$/, "") ?? "", label);
  const bar = element("div", { className: "code-bar" });
  bar.append(element("span", { textContent: languageOf(pre.firstElementChild) }), button);
  const frame = element("div", { className: "code", dir: "ltr" });
  pre.tabIndex = 0;
  pre.replaceWith(frame);
  frame.append(bar, pre);
}

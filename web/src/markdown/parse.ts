import purify from "dompurify";
import { Marked, type MarkedToken, type Token } from "marked";
import { t } from "../i18n";
import { markFormulas } from "./formulas";
import { hideLiterals } from "./literals";
import { CITATION, FORMULA, reveal, UNFINISHED_FORMULA } from "./placeholders";
import { tokenizer, USABLE_ADDRESS } from "./tokenizer";

const TAGS =
  "a blockquote br cite code del em h1 h2 h3 h4 h5 h6 hr li ol p pre span strong table tbody td th thead tr ul";
const POLICY = {
  ALLOWED_TAGS: TAGS.split(" "),
  ALLOWED_ATTR: ["align", "class", "href", "start", "title", "value"],
  ALLOW_DATA_ATTR: false,
  ALLOWED_URI_REGEXP: USABLE_ADDRESS,
  ADD_URI_SAFE_ATTR: ["align", "start"],
  RETURN_DOM_FRAGMENT: true as const,
};

// Every `<` of the text is escaped, so these patterns can tell the renderer's tags from it.
const CODE_OR_TAG = "<code[ >][^<]*|<[^>]*>";
const CITATIONS = new RegExp(
  `<a .*?</a>|${CODE_OR_TAG}|${FORMULA.source}|(${CITATION.source})`,
  "gsu",
);
const FORMULAS = new RegExp(
  `${CODE_OR_TAG}|(${FORMULA.source})|(${UNFINISHED_FORMULA.source})`,
  "gu",
);

function asText(text: string): string {
  return text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

const decoder = document.createElement("textarea");

/** Only a whole name counts. A browser would also find `&copy` at the start of `&copyright;`. */
function decodeEntities(text: string): string {
  return text.replace(/&#?\w+;/g, (entity) => {
    decoder.innerHTML = entity;
    return /.;$/.test(decoder.value) ? entity : decoder.value;
  });
}

const markdown = new Marked({
  breaks: true,
  tokenizer,
  renderer: {
    // Models write `<br>` in table cells. Any other HTML is shown as it was written.
    html({ text, block }) {
      if (/^<br\s*\/?>$/i.test(text)) return "<br>";
      return block ? `<p>${asText(text.trim()).replaceAll("\n", "<br>")}</p>` : asText(text);
    },
    // The standard renderer leaves whatever follows a `<code>` or `<pre>` unescaped.
    text(token) {
      if (token.type === "escape") return asText(token.text);
      return token.tokens ? false : asText(decodeEntities(token.text));
    },
    // An image's address can carry the conversation out, so it becomes a link to choose.
    image: ({ href, text }) =>
      `<a href="${asText(href)}">${asText(t().labelled(t().chat.remoteImage, text || href))}</a>`,
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
    // Items keep the numbers that they were given, unless all were given the same.
    list({ ordered, start, items }) {
      const numbers = items.map(({ raw }) => Number.parseInt(raw, 10));
      if (!ordered || numbers.every((number) => number === start)) return false;
      const body = items.map(
        ({ tokens }, at) => `<li value="${numbers[at]}">${this.parser.parse(tokens)}</li>\n`,
      );
      return `<ol start="${start}">\n${body.join("")}</ol>\n`;
    },
  },
});

/** Readies text for `lex`, without changing its length. It is `partial` if more may follow. */
export function protect(text: string, partial: boolean): string {
  return hideLiterals(markFormulas(text, partial));
}

export function lex(text: string): Token[] {
  return markdown.lexer(text);
}

/** Safe nodes for blocks. A citation is a `<cite>`, and a formula is its source in a `.math`. */
export function toNodes(blocks: Token[]): DocumentFragment {
  showUnusedDefinitions(blocks);
  const html = markdown
    .parser(blocks)
    .replace(CITATIONS, (other, citation) => (citation ? `<cite>${citation}</cite>` : other))
    .replace(FORMULAS, (found, whole, unfinished) => {
      if (whole) return `<span class="math">${found}</span>`;
      return unfinished ? `<span class="math unfinished">${found}</span>` : found;
    });
  return purify.sanitize(reveal(html, asText), POLICY) ?? new DocumentFragment();
}

/** A line such as `[1]: https://…` that no link refers to is there to be read. */
function showUnusedDefinitions(blocks: Token[]) {
  if (!blocks.some(({ raw }) => raw.includes("]:"))) return;
  const tokens: MarkedToken[] = [];
  markdown.walkTokens(blocks, (token) => void tokens.push(token as MarkedToken));
  const used = new Set(
    tokens.flatMap((token) =>
      (token.type === "link" || token.type === "image") && token.raw.endsWith("]")
        ? token.href
        : [],
    ),
  );
  for (const token of tokens) {
    if (token.type !== "def" || used.has(token.href)) continue;
    const line = markdown.Lexer.lexInline(token.raw.trim(), markdown.defaults);
    Object.assign(token, { type: "paragraph", tokens: line });
  }
}

import purify from "dompurify";
import { Marked, type Token } from "marked";
import { t } from "../i18n";

const TAGS =
  "a blockquote br cite code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul";
const POLICY = {
  ALLOWED_TAGS: TAGS.split(" "),
  ALLOWED_ATTR: ["align", "class", "href", "start", "title"],
  ALLOW_DATA_ATTR: false,
  ALLOWED_URI_REGEXP: /^(https?|mailto):/i,
  ADD_URI_SAFE_ATTR: ["align", "start"],
  RETURN_DOM_FRAGMENT: true as const,
};

function asText(text: string): string {
  return text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

const markdown = new Marked({
  breaks: true,
  renderer: {
    // Models write `<br>` in table cells. Any other HTML is shown as it was written.
    html({ text, block }) {
      if (/^<br\s*\/?>$/i.test(text)) return "<br>";
      return block ? `<p>${asText(text)}</p>` : asText(text);
    },
    // An image's address can carry the conversation out, so it becomes a link to choose.
    image: ({ href, text }) =>
      `<a href="${asText(href)}">${asText(t().labelled(t().chat.remoteImage, text || href))}</a>`,
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
  },
  extensions: [
    {
      name: "citation",
      level: "inline",
      tokenizer(source) {
        const raw = /^\[\d{1,3}\](?!\()/.exec(source)?.[0];
        return raw && !this.lexer.state.inLink ? { type: "citation", raw } : undefined;
      },
      renderer: ({ raw }) => `<cite>${raw}</cite>`,
    },
  ],
});

export function lex(text: string): Token[] {
  return markdown.lexer(text);
}

/** Safe nodes for blocks. Each `[n]` in prose is a `<cite>`, whether or not it has a source. */
export function toNodes(blocks: Token[]): DocumentFragment {
  return purify.sanitize(markdown.parser(blocks), POLICY) ?? new DocumentFragment();
}

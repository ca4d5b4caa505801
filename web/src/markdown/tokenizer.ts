// Where GitHub's Markdown would drop what was written, these rules leave it as text.
import { Tokenizer, type TokenizerObject, type Tokens } from "marked";
import { CITATION, FORMULA, reveal } from "./placeholders";

export const USABLE_ADDRESS = /^(https?|mailto):/i;

const STARTS_WITH_CITATION = new RegExp(`^!?${CITATION.source}`, "u");
const ADDRESS_END = new RegExp(`${CITATION.source}|${FORMULA.source}`, "u");

const standard = Tokenizer.prototype;

// To marked, `false` means "apply the standard rule" and `undefined` means "no match".
export const tokenizer: TokenizerObject = {
  del: (source) => (source.startsWith("~~") ? false : undefined),

  link(source) {
    if (STARTS_WITH_CITATION.test(source)) return undefined;
    const { linkEmitted } = this.lexer.state;
    const link = usable(standard.link.call(this, source));
    // A link that was turned down must not count against one around it.
    if (!link) this.lexer.state.linkEmitted = linkEmitted;
    return link;
  },

  reflink(source) {
    const numbered = STARTS_WITH_CITATION.test(source) || /^!?\[\^?\d+\]/.test(source);
    return numbered ? undefined : false;
  },

  autolink(source) {
    return usable(standard.autolink.call(this, source));
  },

  url(source) {
    const address = standard.url.call(this, source);
    const end = address?.raw.search(ADDRESS_END) ?? -1;
    return usable(end < 0 ? address : standard.url.call(this, source.slice(0, end)));
  },

  def(source) {
    const definition = usable(standard.def.call(this, source));
    return definition && !CITATION.test(definition.raw) ? definition : undefined;
  },

  /** A row's surplus cells go into its last one. */
  table(source) {
    const table = standard.table.call(this, source);
    if (!table) return undefined;
    const lines = table.raw.split("\n").slice(2);
    for (const [at, row] of table.rows.entries()) {
      const cells =
        lines[at]
          ?.trim()
          .replace(/^\|/, "")
          .split(/(?<!\\)\|/) ?? [];
      const surplus = cells.slice(row.length).filter((cell) => cell.trim());
      const last = row.at(-1);
      if (!last || surplus.length === 0) continue;
      last.text = [last.text, ...surplus.map((cell) => cell.trim())].join(" | ");
      last.tokens = this.lexer.inline(last.text);
    }
    return table;
  },
};

function usable<Link extends Pick<Tokens.Link, "href">>(link: Link | undefined): Link | undefined {
  return link && USABLE_ADDRESS.test(link.href) ? { ...link, href: reveal(link.href) } : undefined;
}

import type { Token } from "marked";
import { decorate, element } from "./decorate";
import { lex, protect, toNodes } from "./parse";
import { cutOf, join, UNSURE } from "./parts";

/** Characters parsed in one frame. */
const SLICE = 3_000;
/** Text that has arrived is let out over a few frames, but is never further behind than this. */
const MOST_HELD = 300;
const LINK_DEFINITION = /^ {0,3}\[[^\]\n\p{Cs}]+\]:\s*<?(https?|mailto):/imu;

/**
 * Writes Markdown into an element as it grows. Blocks that can no longer change are parsed once and
 * left alone, in groups that the browser need not lay out or paint again. So a frame's work hardly
 * depends on the length of the answer.
 */
export class Writer {
  private text = "";
  private streaming = false;
  private shown = 0;
  /** The start of the text, whose nodes are final. */
  private settled = "";
  private open: ChildNode[] = [];
  private group?: { element: HTMLElement; from: number };
  /** The block that `settled` ends in the middle of. */
  private unfinished?: { host: Element; lead: string };
  /** A finished answer is drawn again out of sight, so that the reader keeps their place. */
  private replacement?: DocumentFragment;
  private frame = 0;
  private readonly unseenCode = new IntersectionObserver((entries) => this.colour(entries));

  constructor(
    private readonly root: HTMLElement,
    private readonly onNodes: (nodes: ParentNode) => void,
  ) {}

  write(text: string, streaming: boolean) {
    this.text = text.replace(/\r\n?/g, "\n");
    this.streaming = streaming;
    if (!this.text.startsWith(this.settled) || this.needsWhole()) {
      this.replacement = !streaming && this.root.firstChild ? new DocumentFragment() : undefined;
      if (this.replacement) this.open = [];
      else this.root.replaceChildren();
      this.settled = "";
      this.group = undefined;
      this.unfinished = undefined;
    }
    if (!streaming) this.stop();
    if (!this.frame) this.step();
  }

  close() {
    this.stop();
    this.unseenCode.disconnect();
  }

  private stop() {
    cancelAnimationFrame(this.frame);
    this.frame = 0;
  }

  /** A definition can change a link anywhere before it. */
  private needsWhole(): boolean {
    return !this.streaming && LINK_DEFINITION.test(this.text);
  }

  private step() {
    const { length } = this.text;
    // One very long block is redrawn whole, so it is drawn only when more of it arrives.
    const eased = this.streaming && length - this.settled.length < SLICE;
    const held = eased ? Math.min((length - this.shown) * 0.75, MOST_HELD) : 0;
    this.shown = Math.max(this.settled.length, length - Math.max(0, Math.floor(held)));
    // Half of a surrogate pair would show as a broken character.
    if (/[\ud800-\udbff]/.test(this.text.charAt(this.shown - 1))) this.shown++;
    const caughtUp = this.draw();
    if (caughtUp && this.replacement) {
      this.root.replaceChildren(this.replacement);
      this.replacement = undefined;
    }
    this.frame = caughtUp && this.shown >= length ? 0 : requestAnimationFrame(() => this.step());
  }

  /** Draws a slice of what is to be shown, and says whether that was all of it. */
  private draw(): boolean {
    for (const node of this.open.splice(0)) node.remove();
    const rest = (this.unfinished?.lead ?? "") + this.text.slice(this.settled.length, this.shown);
    for (let reach = this.needsWhole() ? rest.length : SLICE; ; reach *= 2) {
      const all = reach >= rest.length;
      const slice = protect(rest.slice(0, reach), this.streaming || !all);
      const blocks = lex(slice);
      const open = all && !this.streaming ? [] : blocks.splice(firstOpen(blocks, slice));
      if (blocks.length > 0) this.settle(blocks, slice.length - source(open).length);
      else if (!all && !this.settlePart(open[0], slice)) continue;
      if (all && open.length > 0) this.open = this.append(open, false).added;
      return all;
    }
  }

  /** With a `lead`, the last block is only a part, and the rest of it is to come. */
  private settle(blocks: Token[], length: number, lead?: string) {
    const { last } = this.append(blocks, true);
    const from = this.settled.length;
    this.settled += this.text.slice(from, from + length - (this.unfinished?.lead.length ?? 0));
    this.unfinished = last && lead !== undefined ? { host: last, lead } : undefined;
  }

  private settlePart(block: Token | undefined, slice: string): boolean {
    const cut = block && slice.startsWith(block.raw) && cutOf(block);
    if (!cut) return false;
    this.settle(lex(slice.slice(0, cut.at)), cut.at, cut.lead);
    return true;
  }

  private append(blocks: Token[], final: boolean) {
    const nodes = toNodes(blocks);
    decorate(nodes);
    this.onNodes(nodes);
    const [host, part] = [this.unfinished?.host, nodes.firstElementChild];
    const moved = (host && part && join(host, part)) ?? [];
    for (const code of final ? nodes.querySelectorAll("pre code[class]") : []) {
      this.unseenCode.observe(code);
    }
    const drawn = { added: [...moved, ...nodes.childNodes], last: nodes.lastElementChild ?? host };
    this.lastGroup().append(nodes);
    return drawn;
  }

  private lastGroup(): HTMLElement {
    const from = this.settled.length;
    if (!this.group || from - this.group.from > SLICE) {
      this.group = { element: element("div", { className: "blocks" }), from };
      (this.replacement ?? this.root).append(this.group.element);
    }
    return this.group.element;
  }

  private colour(entries: IntersectionObserverEntry[]) {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      this.unseenCode.unobserve(target);
      // Plain code is still readable if the highlighter cannot be fetched.
      import("./highlight").then(({ highlight }) => highlight(target)).catch(() => {});
    }
  }
}

function source(blocks: Token[]): string {
  return blocks.map(({ raw }) => raw).join("");
}

/**
 * The block before the last stays open while the last is short: a lone `2` is a paragraph until its
 * `.` joins it to a list.
 */
function firstOpen(blocks: Token[], slice: string): number {
  const last = blocks.findLast(({ type }) => type !== "space");
  const kept = last && last.raw.length > UNSURE ? 1 : 2;
  const at = blocks.flatMap(({ type }, index) => (type === "space" ? [] : index)).at(-kept) ?? 0;
  return slice.endsWith(source(blocks.slice(at))) ? at : 0;
}

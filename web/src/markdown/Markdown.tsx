import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Source } from "../api/types";
import { linkCitations, markCitations } from "../chat/citations";
import { direction } from "../i18n/direction";
import { withoutFormulas } from "./formulas";
import { Writer } from "./writer";

/** Characters from the start of an answer that decide its direction. */
const OPENING = 2_000;

interface Props {
  text: string;
  sources: Source[];
  streaming: boolean;
}

export function Markdown({ text, sources, streaming }: Props) {
  const root = useRef<HTMLDivElement>(null);
  const writer = useRef<Writer | null>(null);
  const known = useRef(sources);
  known.current = sources;
  useLayoutEffect(() => {
    if (!root.current) return;
    writer.current = new Writer(root.current, (nodes) => linkCitations(nodes, known.current));
    return () => writer.current?.close();
  }, []);
  // Sources come with the end of the answer. They change this text, and so it is drawn again.
  const marked = useMemo(() => markCitations(text, sources), [text, sources]);
  useLayoutEffect(() => writer.current?.write(marked, streaming), [marked, streaming]);
  const opening = text.slice(0, OPENING);
  const dir = useMemo(() => direction(withoutFormulas(opening)), [opening]);
  return <div ref={root} class="markdown" dir={dir} />;
}

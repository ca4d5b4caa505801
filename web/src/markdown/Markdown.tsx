import { useLayoutEffect, useRef } from "preact/hooks";
import type { Source } from "../api/types";
import { linkCitations } from "../chat/citations";
import { direction } from "../i18n/direction";
import { Writer } from "./writer";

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
  useLayoutEffect(() => writer.current?.write(text, streaming), [text, streaming]);
  // Sources come with the end of the answer, after the text that cites them.
  useLayoutEffect(() => {
    if (root.current) linkCitations(root.current, sources);
  }, [sources]);
  return <div ref={root} class="markdown" dir={direction(text)} />;
}

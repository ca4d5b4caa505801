import { signal } from "@preact/signals";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { download } from "../api/files";
import { isMissing, request } from "../api/http";
import type { Source } from "../api/types";
import { t } from "../i18n";
import { direction } from "../i18n/direction";
import { place } from "../i18n/format";
import { report } from "../state/alerts";
import { IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Loaded, useLoad } from "../ui/Loaded";
import { locate } from "./locate";

/** Characters shown on each side of the passage. Laying out all of 50 MB would hang the page. */
const REACH = 30_000;

type Reading = Partial<Source> & { documentId: string; title: string };

const reading = signal<Reading | null>(null);

export function read(document: Reading | null) {
  reading.value = document;
}

export function downloadDocument(id: string, filename: string) {
  download(`/documents/${id}/file`, filename).catch(report);
}

export function Reader() {
  return reading.value && <Sheet source={reading.value} />;
}

function Sheet({ source }: { source: Reading }) {
  const { documentId, title } = source;
  const loading = useLoad(async () => {
    try {
      return { text: await (await request(`/documents/${documentId}/text`)).text() };
    } catch (error) {
      if (isMissing(error)) return { text: null };
      throw error;
    }
  }, [documentId]);
  const save = loading.value?.text && (
    <IconButton
      icon="download"
      label={t().documents.download}
      onClick={() => downloadDocument(documentId, title)}
    />
  );
  return (
    <Dialog class="sheet" title={title} tools={save} onClose={() => read(null)}>
      {source.location && <p class="quiet">{place(source.location)}</p>}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <section class="reader" tabIndex={0} aria-label={t().documents.text}>
        <Loaded loading={loading}>
          {({ text }) =>
            text === null ? (
              <>
                <p class="note">{t().documents.deleted}</p>
                <blockquote dir="auto">{source.passage}</blockquote>
              </>
            ) : (
              <Text text={text} source={source} />
            )
          }
        </Loaded>
      </section>
    </Dialog>
  );
}

function Text({ text, source }: { text: string; source: Reading }) {
  const span = useMemo(() => locate(text, source), [text, source]);
  const [start, end] = span ?? [0, 0];
  const [from, setFrom] = useState(Math.max(0, start - REACH));
  const [to, setTo] = useState(end + REACH);
  const mark = useRef<HTMLElement>(null);
  useLayoutEffect(() => mark.current?.scrollIntoView({ block: "start" }), []);
  return (
    <>
      {source.passage && !span && <p class="note">{t().documents.passageLost}</p>}
      {from > 0 && (
        <button type="button" class="button" onClick={() => setFrom(Math.max(0, from - REACH))}>
          {t().showMore}
        </button>
      )}
      <div class="plain" dir={direction(text)}>
        {text.slice(from, start)}
        {span && <mark ref={mark}>{text.slice(start, end)}</mark>}
        {text.slice(end, to)}
      </div>
      {to < text.length && (
        <button type="button" class="button" onClick={() => setTo(to + REACH)}>
          {t().showMore}
        </button>
      )}
    </>
  );
}

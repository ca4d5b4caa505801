import { useLayoutEffect, useRef } from "preact/hooks";
import type { Source } from "../api/types";
import { t } from "../i18n";
import { direction } from "../i18n/direction";
import { number, place, shortPlace } from "../i18n/format";
import { placeBeside } from "../ui/beside";
import { Icon } from "../ui/Icon";
import {
  actAsCitation,
  endPreview,
  holdPreview,
  leavePreview,
  openSource,
  pageOf,
  previewed,
  targetOf,
} from "./citations";

export function Sources({ sources }: { sources: Source[] }) {
  return (
    <ul class="chips" aria-label={t().chat.sources}>
      {sources.map((source) => (
        <li key={source.n}>
          <button
            type="button"
            class="chip"
            ref={(button) => {
              if (button) actAsCitation(button, source);
            }}
          >
            <span class="citation">{number(source.n)}</span>
            <bdi class="clipped">{source.title}</bdi>
            <bdi class="clipped quiet">
              {pageOf(source)?.hostname ?? shortPlace(source.location)}
            </bdi>
          </button>
        </li>
      ))}
    </ul>
  );
}

/** The card that shows a cited passage. The page has one, which moves to the citation. */
export function Passage() {
  const card = useRef<HTMLElement>(null);
  const shown = previewed.value;
  useLayoutEffect(() => {
    const box = card.current;
    if (!box || !shown) return;
    const follow = () => (shown.anchor.isConnected ? placeBeside(box, shown.anchor) : endPreview());
    box.showPopover();
    follow();
    addEventListener("scroll", follow, true);
    return () => removeEventListener("scroll", follow, true);
  }, [shown]);
  if (!shown) return null;
  const { source } = shown;
  const page = pageOf(source);
  const target = targetOf(source);
  return (
    <aside
      ref={card}
      class="floating passage"
      popover="auto"
      aria-label={t().chat.source(number(source.n), source.title)}
      onToggle={(event) => event.newState === "closed" && endPreview()}
      onPointerEnter={holdPreview}
      onPointerLeave={leavePreview}
    >
      <strong dir="auto">{source.title}</strong>
      <p class="quiet">{page?.hostname ?? place(source.location)}</p>
      <blockquote dir={direction(source.passage)}>{withoutHeadings(source.passage)}</blockquote>
      {target && (
        <button type="button" class="button" onClick={() => openSource(source)}>
          <Icon name={target.icon} />
          {target.label}
        </button>
      )}
    </aside>
  );
}

/** The card already names the headings that a passage starts with. */
function withoutHeadings(passage: string): string {
  return passage.replace(/^(#+ .*\n+)+/, "") || passage;
}

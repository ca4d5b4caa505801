import { useEffect, useState } from "preact/hooks";
import { t } from "../i18n";

/** While this is rendered, files can be dropped anywhere on the page. */
export function DropZone({ take }: { take: (files: File[]) => void }) {
  const [over, setOver] = useState(false);
  useEffect(() => {
    const listening = new AbortController();
    const on = (type: "dragover" | "dragleave" | "drop", react: (event: DragEvent) => void) =>
      addEventListener(
        type,
        (event) => {
          if (!event.dataTransfer?.types.includes("Files")) return;
          event.preventDefault();
          react(event);
        },
        { signal: listening.signal },
      );
    on("dragover", () => setOver(true));
    on("dragleave", (event) => setOver(event.relatedTarget !== null));
    on("drop", (event) => {
      setOver(false);
      take([...(event.dataTransfer?.files ?? [])]);
    });
    return () => listening.abort();
  }, [take]);
  return over ? <div class="drop-zone">{t().chat.drop}</div> : null;
}

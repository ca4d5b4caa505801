import { useEffect, useRef, useState } from "preact/hooks";
import { Passage } from "../chat/Sources";
import { Reader } from "../documents/Reader";
import { t } from "../i18n";
import { SEARCH, screenHere } from "../screens";
import { Chat } from "../screens/Chat";
import { conversations } from "../state/conversations";
import { conversationId, navigate, path, visits } from "../state/route";
import { IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Page } from "../ui/Page";
import { Sidebar } from "./Sidebar";

const phone = matchMedia("(width < 48rem)");

function takeShortcut(event: KeyboardEvent) {
  // `code` names the key's place, so the shortcuts also work on a Persian layout.
  const to = event.shiftKey ? event.code === "KeyO" && "/" : event.code === "KeyK" && SEARCH.path;
  if (!(event.ctrlKey || event.metaKey) || !to) return;
  event.preventDefault();
  navigate(to);
}

function Missing() {
  return <Page title={t().shell.notFound} />;
}

/** The sidebar, and the screen that the address names. */
export function Shell() {
  const main = useRef<HTMLElement>(null);
  const [narrow, setNarrow] = useState(phone.matches);
  const [drawer, setDrawer] = useState(false);
  const screen = screenHere();
  const View = screen?.View ?? (path.value === "/" || conversationId.value ? Chat : Missing);
  const title = screen?.title() ?? conversations.find(conversationId.value)?.title;
  useEffect(() => {
    document.title = title ? `${title} – Consort` : "Consort";
  }, [title]);
  useEffect(() => {
    phone.onchange = () => setNarrow(phone.matches);
    addEventListener("keydown", takeShortcut);
    return () => removeEventListener("keydown", takeShortcut);
  }, []);
  useEffect(() => setDrawer(false), [visits.value]);
  return (
    <div class="shell">
      <button type="button" class="button skip" onClick={() => main.current?.focus()}>
        {t().shell.skip}
      </button>
      {!narrow && <Sidebar />}
      {narrow && drawer && (
        <Dialog class="drawer" title={t().shell.menu} onClose={() => setDrawer(false)}>
          <Sidebar />
        </Dialog>
      )}
      <main ref={main} tabIndex={-1}>
        {narrow && (
          <div class="top-bar">
            <IconButton icon="menu" label={t().shell.menu} onClick={() => setDrawer(true)} />
            <bdi class="clipped">{(!screen && title) || "Consort"}</bdi>
            <IconButton icon="add" label={t().shell.newChat} onClick={() => navigate("/")} />
          </div>
        )}
        <View />
      </main>
      <Reader />
      <Passage />
    </div>
  );
}

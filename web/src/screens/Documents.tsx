import { useEffect, useState } from "preact/hooks";
import type { Api } from "../api/types";
import { DocumentRow } from "../documents/DocumentRow";
import { addDocument, documents } from "../documents/library";
import { PassageSearch } from "../documents/PassageSearch";
import { t } from "../i18n";
import { isAdmin, isGuest } from "../state/session";
import { AddButton } from "../ui/Button";
import { Choices } from "../ui/Choices";
import { DropZone } from "../ui/DropZone";
import { Page } from "../ui/Page";
import { Paged } from "../ui/Paged";
import { pickFiles } from "../ui/pick";
import { enqueue, LIBRARY } from "../uploads/queue";
import { UploadList } from "../uploads/UploadList";

const UPLOADS_ID = "uploads";

function send(files: File[], filing: Api["Filing"]) {
  enqueue(LIBRARY, files, (file, transfer) => addDocument(file, transfer, filing));
  // A revision is chosen at its document's row, which may be far below where a refusal shows.
  requestAnimationFrame(() => {
    document.getElementById(UPLOADS_ID)?.scrollIntoView({ block: "nearest" });
  });
}

export function Documents() {
  const words = t().documents;
  const [view, setView] = useState<keyof typeof words.scopes>("all");
  useEffect(() => void documents.filter({ scope: view === "all" ? undefined : view }), [view]);
  const scope = view === "team" && isAdmin() ? "team" : "mine";
  const add = (files: File[]) => {
    if (view === "team") setView(scope);
    send(files, { scope });
  };
  const action = (
    <AddButton
      label={scope === "team" ? words.addForTeam : words.add}
      onClick={() => pickFiles(add)}
    />
  );
  return (
    <Page title={words.title} introduction={words.introduction} action={action}>
      {(view !== "all" || !!documents.items.value?.length) && <PassageSearch />}
      {!isGuest() && <Choices value={view} options={words.scopes} onChange={setView} />}
      <UploadList id={UPLOADS_ID} owner={LIBRARY} />
      <Paged list={documents} empty={view === "team" ? words.noneForTeam : words.none}>
        {(items) => (
          <ul class="rows" aria-label={words.title}>
            {items.map((item) => (
              <DocumentRow
                key={item.id}
                document={item}
                revise={(files) => send(files, { scope: item.scope, replaces: item.id })}
              />
            ))}
          </ul>
        )}
      </Paged>
      <DropZone take={add} />
    </Page>
  );
}
